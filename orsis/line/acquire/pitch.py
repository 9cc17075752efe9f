"""Even spacing for the lines of a free-running camera, so that a change of speed stretches nothing."""

from dataclasses import replace

import cv2

from orsis.model.image import Picture

MAX_STRETCH = 8.0  # a camera this much too slow for the strip sees nothing that is worth inspecting


class Pitch:
    """Turns the camera's lines into lines `along_mm` apart. Fractions of a line carry over, so no error builds up."""

    def __init__(self, line_rate_hz: float, along_mm: float) -> None:
        self._even_speed_m_s = line_rate_hz * along_mm / 1000
        self._carry = 0.0

    def is_too_fast(self, speed_m_s: float) -> bool:
        return speed_m_s > MAX_STRETCH * self._even_speed_m_s

    def lines(self, camera_lines: int, speed_m_s: float) -> int:
        whole, self._carry = divmod(self._carry + camera_lines * speed_m_s / self._even_speed_m_s, 1)
        return int(whole)


def resampled(picture: Picture, lines: int) -> Picture:
    """Lines are averaged where the strip is slow, which keeps a thin mark that picking some would miss."""
    height, width = picture.pixels.shape
    if lines == height:
        return picture
    method = cv2.INTER_AREA if lines < height else cv2.INTER_LINEAR
    return replace(picture, pixels=cv2.resize(picture.pixels, (width, lines), interpolation=method))
