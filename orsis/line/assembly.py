"""What the service is to run: put together from a settings file, an image, or the simulator."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from orsis.cameras.flat_field import FlatField, read_flat_field
from orsis.cameras.genicam import GenICamSource
from orsis.cameras.replay import ReplaySource
from orsis.cameras.source import FRAME_LINES, Source
from orsis.line.config import (
    RING_BUFFER_MB,
    CameraSettings,
    CoverageSettings,
    LineSettings,
    QualitySettings,
    WeldSettings,
)
from orsis.line.plant.settings import PlantSettings
from orsis.line.recipes import Recipe
from orsis.model.geometry import Mounting, Scale
from orsis.model.settings import InspectionSettings
from orsis.records.strip.store import StripSettings
from orsis.records.types import SIDES

CAMERA, REPLAY, SIMULATOR = "camera", "replay", "simulator"

SIMULATED_SPEED_M_S = 1.0  # both sides at 4,096 pixels then leave a two-core PC time for the window
SIMULATED_DEFECTS_PER_MPX = 0.02  # about a defect a side every three seconds
SIMULATED_COIL_M = 600.0


@dataclass(frozen=True)
class Camera:
    mounting: Mounting
    source: Source
    flat_field: FlatField | None = None
    line_rate_hz: float | None = None  # of one that runs free of the strip


@dataclass(frozen=True)
class Line:
    cameras: tuple[Camera, ...]
    source: str = CAMERA
    name: str = "line"
    scaled: bool = True  # False: the size of a pixel is unknown, and no millimetres are reported
    synthetic: bool = False  # the strip is simulated
    kdb: Path | None = None
    kdb_forced: bool = False  # use `kdb` as it is now, whatever was published before
    database: str | None = field(default=None, repr=False)
    inspection: InspectionSettings = field(default_factory=InspectionSettings)
    quality: QualitySettings = field(default_factory=QualitySettings)
    plant: PlantSettings | None = None
    coverage: CoverageSettings = field(default_factory=CoverageSettings)
    welds: WeldSettings = field(default_factory=WeldSettings)
    strip_pictures: StripSettings = field(default_factory=StripSettings)
    recipes: tuple[Recipe, ...] = ()
    settings_file: Path | None = None  # from which recipes and alarm rules are read again
    speed_m_s: float | None = None  # until the plant gives another
    coil_length_m: float | None = None  # coils change by themselves after this
    ring_buffer_mb: int = RING_BUFFER_MB
    teaching_queue: Path | None = None
    recorded_settings: Mapping[str, Any] = field(default_factory=dict)  # stored with each coil

    @property
    def live(self) -> bool:
        return any(camera.source.live for camera in self.cameras)

    @property
    def mountings(self) -> list[Mounting]:
        return [camera.mounting for camera in self.cameras]

    @property
    def sides(self) -> tuple[str, ...]:
        return tuple(side for side in SIDES if any(mounting.side == side for mounting in self.mountings))

    @property
    def real(self) -> bool:
        """Steel is passing, so what was learnt from synthetic pictures must not name it."""
        return self.source == CAMERA and not self.synthetic


def configured_line(settings: LineSettings, frame_lines: int | None = None, speed_m_s: float | None = None) -> Line:
    """`frame_lines` is written to each camera's `Height`. `speed_m_s` paces cameras that replay."""
    first_mm = min(camera.offset_along_mm for camera in settings.cameras)
    table = settings.as_table()
    for key in ("database", "recipe"):  # one may hold a password, and each coil stores its own recipe
        table.pop(key, None)
    return Line(
        cameras=tuple(_camera(camera, first_mm, frame_lines, speed_m_s) for camera in settings.cameras),
        source=REPLAY if settings.cameras[0].replay else CAMERA,
        name=settings.name,
        synthetic=all(camera.synthetic for camera in settings.cameras),
        kdb=settings.kdb,
        database=settings.database,
        inspection=settings.inspection,
        quality=settings.quality,
        plant=settings.plant,
        coverage=settings.coverage,
        welds=settings.welds,
        strip_pictures=settings.strip_pictures,
        recipes=settings.recipes,
        speed_m_s=speed_m_s or settings.speed_m_s,
        ring_buffer_mb=settings.ring_buffer_mb,
        teaching_queue=settings.teaching_queue,
        recorded_settings=table,
    )


def _camera(settings: CameraSettings, first_mm: float, frame_lines: int | None, speed_m_s: float | None) -> Camera:
    source: Source
    if settings.replay:
        lines_per_s = speed_m_s and (settings.line_rate_hz or speed_m_s * 1000 / settings.mm_along)
        source = ReplaySource(settings.replay, frame_lines or FRAME_LINES, lines_per_s)
    else:
        nodes = (*settings.nodes, ("Height", frame_lines)) if frame_lines else settings.nodes
        source = GenICamSource(settings.model_copy(update={"nodes": nodes}))
    mounting = Mounting(
        settings.name,
        settings.side,
        settings.scale,
        settings.offset_across_mm,
        settings.offset_along_mm - first_mm,
        settings.first_pixel == "operator",
    )
    flat_field = read_flat_field(settings.flat_field) if settings.flat_field else None
    return Camera(mounting, source, flat_field, settings.line_rate_hz)


def replayed_line(
    path: Path, frame_lines: int | None = None, speed_m_s: float | None = None, scale: Scale | None = None
) -> Line:
    """One camera on the top side. A speed needs a scale. As in `orsis inspect`, the picture need show no edge."""
    lines_per_s = speed_m_s * 1000 / scale.along_mm if speed_m_s and scale else None
    source = ReplaySource(path, frame_lines or FRAME_LINES, lines_per_s)
    camera = Camera(Mounting("top", "top", scale or Scale(1, 1)), source)
    coverage, recorded = CoverageSettings(edges_out_of_view=("operator", "drive")), {"replay": path.name}
    return Line((camera,), REPLAY, REPLAY, scaled=scale is not None, coverage=coverage, recorded_settings=recorded)


def simulated_line(
    frame_lines: int | None = None, speed_m_s: float | None = None, length_m: float | None = None, seed: int = 0
) -> Line:
    """Both sides of a synthetic strip: one coil of `length_m`, or coil after coil."""
    from orsis.cameras.simulator import SimulatedSource
    from orsis.simulation.plan import LIGHT_DIRT, Plan
    from orsis.simulation.strip import Strip
    from orsis.simulation.surface import Surface
    from orsis.simulation.truth import CLASSES, EDGE_BREAK, HOLE

    surface, plan = Surface(), Plan(SIMULATED_DEFECTS_PER_MPX, (*CLASSES, HOLE, EDGE_BREAK), dirt=LIGHT_DIRT)
    lines = max(round(length_m * 1000 / surface.scale.along_mm), 1) if length_m else None
    cameras = []
    for index, side in enumerate(SIDES):
        strip = Strip(surface, plan, seed * len(SIDES) + index)
        source = SimulatedSource(strip, speed_m_s or SIMULATED_SPEED_M_S, frame_lines or FRAME_LINES, lines)
        cameras.append(Camera(Mounting(side, side, surface.scale), source))
    return Line(
        tuple(cameras),
        SIMULATOR,
        SIMULATOR,
        synthetic=True,
        coil_length_m=None if length_m else SIMULATED_COIL_M,
        recorded_settings={"seed": seed},
    )
