"""The plant link: an OPC UA server through which the mill's controller runs coils and hears the results."""

import asyncio
import logging
import threading
from collections import deque
from collections.abc import Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol, Self

from orsis.line.plant.settings import PlantSettings
from orsis.model.errors import OrsisError
from orsis.records.types import CoilDecision, Verdict

if TYPE_CHECKING:
    from orsis.line.plant.nodes import PlantNodes

log = logging.getLogger(__name__)

REFRESH_S = 0.02
"""A small part of the 250 ms that an alarm may take."""

DECISION_SHOWN_S = 1.0
"""Each decision stays at least this long, so that a controller that polls sees every one."""

_WAITING_DECISIONS = 1000
_NO_DECISION: dict[str, object] = {
    "DecisionCode": 0,
    "Decision": "",
    "DecisionCoilId": "",
    "DecisionReason": "",
    "CutStarts": [],
    "CutEnds": [],
}


class PlantCommands(Protocol):
    """What the controller may ask of the line. An `OrsisError` goes back to it."""

    def start_coil(self, name: str, customer: str, product: str) -> None: ...

    def end_coil(self) -> None: ...

    def set_speed(self, m_per_s: float) -> None: ...


@dataclass(frozen=True)
class PlantState:
    inspecting: bool = False
    coil: str = ""
    position_m: float = 0.0
    alarm: bool = False
    alarm_text: str = ""
    counts: Mapping[str, int] = field(default_factory=dict)
    uninspected_m: float = 0.0


class PlantLink:
    """Listens, on a thread of its own, from entering until leaving."""

    def __init__(self, settings: PlantSettings, commands: PlantCommands) -> None:
        try:
            import asyncua  # noqa: F401
        except ImportError:
            raise OrsisError('the plant link needs asyncua; install it with: pip install "orsis[opcua]"') from None
        self._settings, self._commands = settings, commands
        self._latest = (0, PlantState())
        self._decisions: deque[CoilDecision] = deque(maxlen=_WAITING_DECISIONS)
        self._closing = threading.Event()
        self._listening: Future[int] = Future()
        self._thread = threading.Thread(target=self._run, name="plant link", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        log.info("the plant link listens at %s", self.endpoint)
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def endpoint(self) -> str:
        return self._url(self._listening.result())

    def publish(self, state: PlantState) -> None:
        """The heartbeat counts these calls, so it stops when the line hangs even though this server runs on."""
        self._latest = (self._latest[0] + 1) % 2**32, state

    def decide(self, decision: CoilDecision) -> None:
        self._decisions.append(decision)

    def close(self) -> None:
        self._closing.set()
        if self._thread.is_alive():
            self._thread.join()

    def _url(self, port: int) -> str:
        host = self._settings.host
        return f"opc.tcp://{f'[{host}]' if ':' in host else host}:{port}/orsis"

    def _run(self) -> None:
        # asyncua logs whole requests at its lower levels, and a traceback for each error that is reported here anyway.
        logging.getLogger("asyncua").setLevel(logging.ERROR)
        logging.getLogger("asyncua.server.server").setLevel(logging.CRITICAL)
        try:
            asyncio.run(self._serve())
        except Exception as error:
            if self._listening.done():
                log.exception("the plant link has stopped")
            else:
                self._listening.set_exception(error)

    async def _serve(self) -> None:
        from orsis.line.plant.nodes import PlantNodes
        from orsis.line.plant.security import guarded_server

        server = await guarded_server(self._settings)
        server.set_server_name("ORSIS")
        server.set_endpoint(self._url(self._settings.port))
        nodes = PlantNodes(server, self._commands)
        await nodes.build()
        try:
            await server.start()
        except OSError as error:
            raise OrsisError(f"the plant link cannot listen at {self._url(self._settings.port)}: {error}") from error
        try:
            assert server.bserver
            self._listening.set_result(server.bserver.port)
            await self._keep_showing(nodes)
        finally:
            await server.stop()

    async def _keep_showing(self, nodes: "PlantNodes") -> None:
        clock = asyncio.get_running_loop().time
        running, decided, free_at = "", "", 0.0
        while not self._closing.is_set():
            heartbeat, state = self._latest
            if state.coil != running and state.coil and state.coil == decided:
                await nodes.show(_NO_DECISION)  # it was about an earlier run under this ID
            running = state.coil
            await nodes.show({**_state_values(state), "Heartbeat": heartbeat})
            if self._decisions and clock() >= free_at:
                decision = self._decisions.popleft()
                await nodes.show(_NO_DECISION)
                await nodes.show(_decision_values(decision))
                decided, free_at = decision.coil_name, clock() + DECISION_SHOWN_S
            await asyncio.sleep(REFRESH_S)
        await nodes.show({"Inspecting": False})


def _state_values(state: PlantState) -> dict[str, object]:
    counts = dict(state.counts)
    return {
        "Alarm": bool(state.alarm),
        "AlarmText": state.alarm_text,
        "Inspecting": bool(state.inspecting),
        "CoilId": state.coil,
        "Position": float(state.position_m),
        "Uninspected": float(state.uninspected_m),
        "DefectCount": int(sum(counts.values())),
        "ClassNames": list(counts),
        "ClassCounts": list(map(int, counts.values())),
    }


def _decision_values(decision: CoilDecision) -> dict[str, object]:
    """The code comes last, so a controller that waits for it finds the rest in place."""
    verdict, reason = decision.verdict, decision.note or "; ".join(reason.text for reason in decision.reasons)
    if decision.outdated and verdict == Verdict.RELEASE:
        verdict, reason = Verdict.HOLD, "the coil's records have changed since it was released"
    return {
        "DecisionCoilId": decision.coil_name,
        "DecisionReason": reason,
        "CutStarts": [cut.start_m for cut in decision.cuts],
        "CutEnds": [cut.end_m for cut in decision.cuts],
        "Decision": verdict.value,
        "DecisionCode": verdict.gravity + 1,
    }
