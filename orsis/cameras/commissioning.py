"""Looking through a camera while the line service is not using it."""

import time
from dataclasses import replace
from typing import Self

import numpy as np

from orsis.cameras.genicam import GenICamSource
from orsis.cameras.settings import DeviceSettings
from orsis.model.errors import OrsisError
from orsis.model.image import Frame, Picture

CALIBRATION_LINES = 2048  # the steel's grain then leaves well under a level of error in a column's gain
PATIENCE_S = 10.0


class Viewfinder:
    """A context manager. `free_run` switches the line trigger off, so that lines come from a standing strip."""

    def __init__(self, settings: DeviceSettings, free_run: bool = False) -> None:
        if free_run:
            nodes = (*settings.nodes, ("TriggerSelector", "LineStart"), ("TriggerMode", "Off"))
            settings = settings.model_copy(update={"nodes": nodes})
        self._source = GenICamSource(settings)

    def __enter__(self) -> Self:
        try:
            self._source.open()
            self._source.start()
        except BaseException:
            self._source.close()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self._source.close()

    def latest(self, period_s: float = 0.2) -> Picture | None:
        """The last frame of the coming `period_s`; None if there is none, as on a standing strip."""
        picture, deadline = None, time.monotonic() + period_s
        while time.monotonic() < deadline:
            if isinstance(item := self._source.read(), Frame):
                picture = item.picture
        return picture

    def take(self, lines: int = CALIBRATION_LINES, patience_s: float = PATIENCE_S) -> Picture:
        """That many lines. It fails when no frame comes for `patience_s`."""
        pictures: list[Picture] = []
        missing, deadline = lines, time.monotonic() + patience_s
        while missing > 0:
            if isinstance(item := self._source.read(), Frame):
                pictures.append(item.picture)
                missing, deadline = missing - item.lines, time.monotonic() + patience_s
            elif time.monotonic() > deadline:
                raise OrsisError(f"no lines came for {patience_s:g} s: move the strip, or let the camera run free")
        return replace(pictures[0], pixels=np.concatenate([picture.pixels for picture in pictures])[:lines])
