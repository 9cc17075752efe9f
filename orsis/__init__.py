"""ORSIS finds, outlines and names defects on steel strip. See docs/python.md.

>>> import orsis
>>> orsis.inspect("strip.tif", kdb="mill.kdb").verdict  # doctest: +SKIP
'tear'
"""

from typing import TYPE_CHECKING, Any

from orsis.model.errors import OrsisError

if TYPE_CHECKING:
    from orsis.api import (
        cross_validate,
        export_coco,
        inspect,
        inspect_files,
        open_inspector,
        read_pages,
        read_picture,
        teach,
        to_json,
        write_overlay,
        write_results,
    )

__all__ = [
    "OrsisError",
    "cross_validate",
    "export_coco",
    "inspect",
    "inspect_files",
    "open_inspector",
    "read_pages",
    "read_picture",
    "teach",
    "to_json",
    "write_overlay",
    "write_results",
]


def __getattr__(name: str) -> Any:
    """The functions load on first use, so that `orsis --help` and every subpackage import quickly."""
    if name not in __all__:
        raise AttributeError(f"module 'orsis' has no attribute {name!r}")
    from orsis import api

    return getattr(api, name)


def __dir__() -> list[str]:
    return __all__
