"""What ORSIS reports on a kilometre of synthetic sound strip, 4,096 wide at 0.25 mm: 16,000 megapixels.

Every defect reported is false, whether or not it meets an alarm rule. The length is shared among several coils, smooth
and rough in turn, each with its own light and its own start.
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path

import cv2

from orsis.files.images.depth import to_8_bits
from orsis.inspection.inspector import Inspector
from orsis.model.defect import Defect, Finding, Uninspected
from orsis.model.settings import InspectionSettings
from orsis.simulation.plan import SOUND_STRIP
from orsis.simulation.strip import Strip
from orsis.simulation.surface import NOMINAL_SCALE, Surface
from orsis.teaching.session.store import open_recogniser

FRAME_LINES = 1024


def findings(inspector: Inspector, strip: Strip, lines: int) -> Iterator[Finding]:
    stream = inspector.stream(strip.surface.width, strip.surface.bit_depth, strip.surface.scale)
    for top in range(0, lines, FRAME_LINES):
        yield from stream.feed(strip.lines(top, min(FRAME_LINES, lines - top)))
    yield from stream.finish()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--metres", type=float, default=1000)
    parser.add_argument("--coils", type=int, default=4)
    parser.add_argument("--seed", type=int, default=1000)
    parser.add_argument("--kdb", type=Path, help="default: def.kdb")
    parser.add_argument("--pictures", type=Path, help="a folder for a picture of each false defect")
    options = parser.parse_args()
    lines = round(options.metres * 1000 / NOMINAL_SCALE.along_mm / options.coils)
    false = alarms = uninspected_px = pixels = 0
    start = time.perf_counter()
    with Inspector(open_recogniser(options.kdb), InspectionSettings()) as inspector:
        for seed in range(options.seed, options.seed + options.coils):
            strip = Strip(Surface(rough=bool(seed % 2)), SOUND_STRIP, seed)
            pixels += lines * strip.surface.width
            for finding in findings(inspector, strip, lines):
                if isinstance(finding, Uninspected):
                    uninspected_px += finding.box.area_px
                elif isinstance(finding, Defect):
                    false, alarms = false + 1, alarms + bool(finding.alarm)
                    print(f"seed {seed}: {finding.class_name}, {finding.kind}, at {list(finding.box)}", flush=True)
                    if options.pictures:
                        options.pictures.mkdir(parents=True, exist_ok=True)
                        cv2.imwrite(str(options.pictures / f"{seed}-{finding.id}.png"), to_8_bits(finding.patch))
    print(f"{options.metres:g} m, {pixels / 1e6:,.0f} Mpx, in {time.perf_counter() - start:.0f} s")
    print(f"false defects: {false} ({1000 * false / options.metres:.1f} a kilometre), of which {alarms} alarm")
    print(f"uninspected: {uninspected_px:,} px")


if __name__ == "__main__":
    main()
