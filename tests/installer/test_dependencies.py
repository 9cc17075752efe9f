"""`check_wheel` borrows the developer's libraries, so it cannot see that one is missing from pyproject.toml."""

import ast
import re
import sys
import tomllib
from importlib.metadata import distributions, packages_distributions, requires

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from installer.build import ROOT


def imported_libraries():
    for source in (ROOT / "orsis").rglob("*.py"):
        for node in ast.walk(ast.parse(source.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module.partition(".")[0]


def test_every_library_that_orsis_imports_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    extras = [lines for name, lines in project["optional-dependencies"].items() if name not in ("test", "dev")]
    requirements = [Requirement(line) for lines in (project["dependencies"], *extras) for line in lines]
    # Dask's `distributed` is an extra of the same name as its package.
    declared = {canonicalize_name(name) for each in requirements for name in (each.name, *each.extras)}
    for name in declared & {canonicalize_name(each.name) for each in distributions()}:
        # What a declared library always brings, such as pydantic's core, counts too.
        declared |= {canonicalize_name(Requirement(line).name) for line in requires(name) or () if "extra" not in line}
    providers = packages_distributions()
    libraries = set(imported_libraries()) - sys.stdlib_module_names - {"orsis"}
    assert "numba" in libraries
    assert not {name for name in libraries if declared.isdisjoint(map(canonicalize_name, providers.get(name, [name])))}


def test_the_bundle_leaves_out_no_library_that_orsis_imports_but_the_clusters():
    (excluded,) = re.findall(r"excludes=(\[.*?\])", (ROOT / "installer" / "orsis.spec").read_text("utf-8"), re.DOTALL)
    assert set(ast.literal_eval(excluded)) & set(imported_libraries()) <= {"dask", "distributed"}
