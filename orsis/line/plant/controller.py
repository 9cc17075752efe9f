"""The line as the mill's controller sees it through the plant link."""

from collections.abc import Sequence
from dataclasses import dataclass

from orsis.line.acquire.odometer import SpeedSignal
from orsis.line.coils.schedule import Schedule
from orsis.line.ipc.messages import LiveAlarm, Status
from orsis.line.plant.server import PlantState


@dataclass(frozen=True)
class ControllerCommands:
    schedule: Schedule
    speed: SpeedSignal

    def start_coil(self, name: str, customer: str, product: str) -> None:
        self.schedule.begin(name, customer, product, replacing=True)

    def end_coil(self) -> None:
        self.schedule.end(complete=True)

    def set_speed(self, m_per_s: float) -> None:
        self.speed.set(m_per_s)


def plant_state(status: Status, alarms: Sequence[LiveAlarm]) -> PlantState:
    coil = status.coil
    return PlantState(
        inspecting=status.inspecting,
        coil=coil.name if coil else "",
        position_m=coil.position_m if coil else 0.0,
        alarm=bool(alarms),
        alarm_text=alarms[-1].message if alarms else "",
        counts=coil.counts if coil else {},
        uninspected_m=coil.uninspected_m if coil else 0.0,
    )
