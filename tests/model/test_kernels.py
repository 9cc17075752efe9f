"""The kernel cache, tried on a small package that is upgraded under it."""

import errno
import os
import runpy
import subprocess
import sys

import pytest
from numba.core.caching import FunctionCache

from orsis.kernels import COMPILING_NOTICE, kernel

INNER = """
from orsis.kernels import kernel
STEP = {step}
@kernel
def scaled(value):
    return {factor} * value
"""
OUTER = """
from orsis.inner import STEP, scaled
from orsis.kernels import kernel
@kernel
def total(value):
    return stepped(value)
@kernel
def stepped(value):
    return scaled(value) + STEP
"""
RUN = "import orsis; orsis.__path__.append('install'); from orsis.outer import total; print(total(10))"


@pytest.fixture
def install(tmp_path):
    folder = tmp_path / "install"
    folder.mkdir()
    (folder / "inner.py").write_text(INNER.format(step=1, factor=2))
    (folder / "outer.py").write_text(OUTER)
    return folder


def run(install, **environment):
    """What the kernel returns, and how often the run says that it compiles."""
    inherited = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    command = [sys.executable, "-B", "-c", RUN]
    done = subprocess.run(command, cwd=install.parent, env=inherited | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return int(done.stdout), done.stderr.count(COMPILING_NOTICE)


def test_an_upgrade_of_an_imported_kernel_is_never_answered_from_the_cache(install):
    assert run(install) == (21, 1)
    (install / "inner.py").write_text(INNER.format(step=1, factor=3))
    assert run(install) == (31, 1)


def test_a_damaged_cache_is_made_again(install):
    run(install)
    for pattern in ("*total*.nbi", "*scaled*.nbc"):
        (file,) = (install / "__pycache__").glob(pattern)
        file.write_bytes(file.read_bytes()[:40])
    assert run(install) == (21, 1)
    assert run(install) == (21, 0)


def test_a_kernel_runs_when_its_cache_cannot_be_saved(install, monkeypatch):
    def full_disk(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(FunctionCache, "save_overload", full_disk)
    assert runpy.run_path(str(install / "inner.py"))["scaled"](4) == 8


def test_an_upgrade_of_an_imported_constant_is_never_answered_from_the_cache(install):
    (install / "inner.py").write_text("from orsis.limits import STEP\n" + INNER.format(step="STEP", factor=2))
    for step in (1, 2):
        (install / "limits.py").write_text(f"STEP = {step}")
        assert run(install) == (20 + step, 1)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets a variable move the user's cache folder")
def test_a_read_only_install_caches_for_the_user_and_runs_even_with_no_folder_at_all(install, tmp_path):
    # A file in the folder's place stops the administrator too, which permissions do not.
    (install / "__pycache__").touch()
    assert run(install, XDG_CACHE_HOME=str(tmp_path / "cache")) == (21, 1)
    assert run(install, XDG_CACHE_HOME=str(tmp_path / "cache")) == (21, 0)
    assert run(install, XDG_CACHE_HOME=str(install / "__pycache__")) == (21, 1)


def test_a_bundled_kernel_has_one_cache_whatever_the_working_folder(install, monkeypatch):
    def cache_from(folder):
        monkeypatch.chdir(folder)
        module = {"__file__": str(install / "inner.py"), "__name__": "orsis.inner"}
        exec(compile("def same(value): return value", "orsis/inner.py", "exec"), module)
        return kernel(module["same"]).stats.cache_path

    assert cache_from(install) == cache_from(install.parent) is not None
