"""The log-log plot of an estimate, as a file."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from orsis.files.atomic import replacing
from orsis.fractal.choices import check_plot_path

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from orsis.fractal.estimators.box_counting import Spectrum
    from orsis.fractal.scaling import Estimate

# Okabe and Ito's blue and vermilion, which all eyes tell apart.
_POINTS, _LINE = "#0072b2", "#d55e00"
_PANEL_INCHES = (6.0, 4.6)
# In dimensions. On a narrower axis the noise of a single dimension would look like a spectrum.
_MIN_SPAN = 0.8


def save_plot(estimate: "Estimate", path: Path | str, title: str = "", spectrum: "Spectrum | None" = None) -> None:
    """Write a PNG, SVG or PDF. With a multifractal `spectrum`, D(q) and f(α) are drawn beside the log-log plot."""
    from matplotlib.figure import Figure

    path = Path(path)
    kind, panels = check_plot_path(path), 1 if spectrum is None else 3
    figure = Figure(figsize=(_PANEL_INCHES[0] * panels**0.8, _PANEL_INCHES[1]), dpi=130, layout="constrained")
    axes = figure.subplots(1, panels, squeeze=False)[0]
    _draw_estimate(axes[0], estimate)
    if spectrum is not None:
        errors = [each.standard_error for each in spectrum.estimates]
        axes[1].errorbar(spectrum.orders, spectrum.dimensions, errors, fmt="o-", color=_POINTS)
        axes[1].set(title="Generalised dimensions", xlabel="order q", ylabel="D(q)")
        axes[2].plot(spectrum.alpha, spectrum.f, "o-", color=_POINTS)
        axes[2].set(title="Multifractal spectrum", xlabel="α", ylabel="f(α)")
        for get, put in (
            (axes[1].get_ylim, axes[1].set_ylim),
            (axes[2].get_xlim, axes[2].set_xlim),
            (axes[2].get_ylim, axes[2].set_ylim),
        ):
            low, high = get()
            margin = max(_MIN_SPAN - (high - low), 0) / 2
            put(low - margin, high + margin)
    for panel in axes:
        panel.grid(alpha=0.3)
        panel.ticklabel_format(useOffset=False)
    figure.suptitle(title, parse_math=False, wrap=True)
    with replacing(path) as file:
        figure.savefig(file, format=kind)


def _draw_estimate(axes: "Axes", estimate: "Estimate") -> None:
    """Draw the points and the fitted line on Matplotlib `axes`."""
    x, y, fitted = estimate.x, estimate.y, estimate.fitted
    heading = f"{estimate.method}: D = {estimate.dimension:.3f} ± {estimate.standard_error:.3f}"
    axes.set(title=heading, xlabel=estimate.x_label, ylabel=estimate.y_label)
    if estimate.note:
        axes.set_title(f"{estimate.method}: D = {estimate.dimension:.3f}, with no scaling range:\n{estimate.note}")
        axes.title.set(fontsize="medium", color=_LINE)
    if not x.size:
        return
    ends = np.array([x[fitted].min(), x[fitted].max()])
    axes.plot(
        x[fitted], y[fitted], "o", color=_POINTS, label="fitted: sizes {:.3g} to {:.3g}".format(*estimate.fit_range)
    )
    if not fitted.all():
        axes.plot(x[~fitted], y[~fitted], "o", color=_POINTS, markerfacecolor="none", label="not fitted")
    axes.plot(ends, estimate.intercept + estimate.slope * ends, color=_LINE, label=f"slope {estimate.slope:.3f}")
    axes.legend()
