"""How many lines a camera failed to deliver, from its frame ids and its encoder."""

from dataclasses import dataclass

from orsis.cameras.source import CAMERA_LOST, DROPPED, INCOMPLETE, MISSED_TRIGGERS
from orsis.model.image import Gap

LAST_GIGE_ID = 65535  # GigE Vision ids go from here to 1
ENCODER_RANGE = 1 << 32  # encoder counters are 32 bits wide, signed or not
ENCODER_JITTER_LINES = 2  # the counter is latched a little before or after the line's trigger
FASTEST_LINES_PER_S = 1_000_000  # beyond any line-scan camera: a larger jump is a counter that restarted


@dataclass(frozen=True)
class Delivery:
    """What is known of one buffer."""

    lines: int
    full_lines: int  # of a frame that is not cut short
    complete: bool = True
    bit_depth: int = 8
    frame_id: int | None = None
    encoder: int | None = None  # the count at its first line


def frames_between(earlier: int, later: int) -> int | None:
    """How many ids were left out between two; None if the counter started again."""
    if later >= earlier:
        return max(later - earlier - 1, 0)
    missing = LAST_GIGE_ID - earlier + max(later - 1, 0)
    return missing if 0 <= missing < LAST_GIGE_ID // 2 else None


class LineCounter:
    """Follows one camera's buffers, across reconnections."""

    def __init__(self, encoder_counts_per_line: float | None = None) -> None:
        self._counts_per_line = encoder_counts_per_line
        self._last: Delivery | None = None
        self._last_at = 0.0
        self._reported_lines = 0  # of incomplete buffers since the last whole one
        self._interrupted = False

    def interrupt(self) -> None:
        """The camera is gone: its frame ids start again, and its encoder may."""
        self._interrupted = True

    def gap_before(self, delivery: Delivery, now: float) -> Gap | None:
        """The lines missing before this buffer; for an incomplete one, its own."""
        if not delivery.complete:
            self._reported_lines += delivery.lines
            return Gap(delivery.lines, INCOMPLETE)
        gap = self._after_interruption(delivery, now) if self._interrupted else self._while_running(delivery)
        self._last, self._last_at, self._reported_lines, self._interrupted = delivery, now, 0, False
        return gap

    def _after_interruption(self, delivery: Delivery, now: float) -> Gap:
        lines = self._by_encoder(delivery)
        plausible = lines is not None and lines <= (now - self._last_at) * FASTEST_LINES_PER_S
        return Gap(lines if plausible else None, CAMERA_LOST)

    def _while_running(self, delivery: Delivery) -> Gap | None:
        by_id, by_encoder = self._by_id(delivery), self._by_encoder(delivery)
        if by_encoder is not None and by_encoder > ENCODER_JITTER_LINES:
            return Gap(by_encoder, DROPPED if by_id else MISSED_TRIGGERS)
        return None if by_id == 0 else Gap(by_id, DROPPED)

    def _by_id(self, delivery: Delivery) -> int | None:
        if self._last is None or self._last.frame_id is None or delivery.frame_id is None:
            return 0
        frames = frames_between(self._last.frame_id, delivery.frame_id)
        return None if frames is None else max(frames * delivery.full_lines - self._reported_lines, 0)

    def _by_encoder(self, delivery: Delivery) -> int | None:
        if not self._counts_per_line or self._last is None or self._last.encoder is None or delivery.encoder is None:
            return None
        counts = (delivery.encoder - self._last.encoder) % ENCODER_RANGE
        if counts >= ENCODER_RANGE // 2:
            return None  # it went backwards
        return max(round(counts / self._counts_per_line) - self._last.lines - self._reported_lines, 0)
