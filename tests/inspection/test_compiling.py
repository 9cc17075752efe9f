import atexit
import os
import subprocess

from orsis.inspection import compiling
from orsis.kernels import kernel


def test_the_first_kernel_to_miss_the_cache_starts_one_process_that_compiles_the_later_steps(monkeypatch, tmp_path):
    at_exit = []
    monkeypatch.setattr(os, "cpu_count", lambda: 2)
    monkeypatch.setattr(atexit, "register", at_exit.append)

    def started():
        owners = (getattr(action, "__self__", None) for action in at_exit)
        return {owner for owner in owners if isinstance(owner, subprocess.Popen)}

    compiling.compile_alongside()
    assert not started()

    source = tmp_path / "fresh.py"
    source.write_text(f"def same(value): return value  # {os.urandom(8).hex()}")
    module = {"__file__": str(source), "__name__": "orsis.fresh"}
    exec(source.read_text(), module)
    same = kernel(module["same"])
    assert (same(1), same(1.5)) == (1, 1.5)
    (process,) = started()
    assert process.wait(280) == 0
