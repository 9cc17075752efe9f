"""What a user may choose. This loads nothing, so `orsis --help` can list it."""

from pathlib import Path

from orsis.model.errors import OrsisError

COVER_METHODS = ("mcv", "fcm", "tree")
HEIGHT_ONLY_METHODS = ("variation", "variogram", "spectral", "wavelet")
METHODS = (*COVER_METHODS, "box", *HEIGHT_ONLY_METHODS, "minkowski", "information", "correlation")
COVER_SIZES = ("ave-ave", "max-max", "min-max", "min-min")
PLOT_FORMATS = ("png", "svg", "pdf")


def check_choices(method: str, cover_size: str, published: bool) -> None:
    if method not in METHODS:
        raise OrsisError(f"no method is called {method!r}; choose from {', '.join(METHODS)}")
    if cover_size not in COVER_SIZES:
        raise OrsisError(f"no cover size is called {cover_size!r}; choose from {', '.join(COVER_SIZES)}")
    if cover_size != COVER_SIZES[0] and method not in COVER_METHODS:
        raise OrsisError(f"a cover size applies to {', '.join(COVER_METHODS)}, not to {method}")
    if published and method not in ("mcv", "fcm"):
        raise OrsisError(f"the published procedure is that of mcv and fcm, not of {method}")


def check_plot_path(path: Path) -> str:
    """The format that the file's ending names."""
    if (kind := path.suffix[1:].lower()) not in PLOT_FORMATS:
        raise OrsisError(f"a plot's name must end in .{', .'.join(PLOT_FORMATS)}, and {path.name} does not")
    return kind
