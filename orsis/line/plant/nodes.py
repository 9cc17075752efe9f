"""The plant link's address space, and what a write to it does."""

import asyncio
import logging
import math
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from asyncua import ua
from asyncua.common.callback import CallbackType, ServerItemCallback
from asyncua.common.node import Node
from asyncua.server.server import Server

from orsis.model.errors import OrsisError
from orsis.records.types import checked_name

if TYPE_CHECKING:
    from orsis.line.plant.server import PlantCommands

log = logging.getLogger(__name__)

NAMESPACE = "urn:orsis:line"

FASTEST_M_PER_S = 100.0
"""Over twice any mill's speed: a larger number is in another unit."""

_TYPE = ua.VariantType
INPUTS = {
    "CoilId": ua.Variant("", _TYPE.String),
    "Customer": ua.Variant("", _TYPE.String),
    "Product": ua.Variant("", _TYPE.String),
    "Speed": ua.Variant(0.0, _TYPE.Double),
    "End": ua.Variant(False, _TYPE.Boolean),
    "Start": ua.Variant(False, _TYPE.Boolean),
}
OUTPUTS = {
    "Heartbeat": ua.Variant(0, _TYPE.UInt32),
    "Inspecting": ua.Variant(False, _TYPE.Boolean),
    "CoilId": ua.Variant("", _TYPE.String),
    "Position": ua.Variant(0.0, _TYPE.Double),
    "Uninspected": ua.Variant(0.0, _TYPE.Double),
    "Alarm": ua.Variant(False, _TYPE.Boolean),
    "AlarmText": ua.Variant("", _TYPE.String),
    "DefectCount": ua.Variant(0, _TYPE.UInt32),
    "ClassNames": ua.Variant([], _TYPE.String),
    "ClassCounts": ua.Variant([], _TYPE.UInt32),
    "DecisionCoilId": ua.Variant("", _TYPE.String),
    "Decision": ua.Variant("", _TYPE.String),
    "DecisionCode": ua.Variant(0, _TYPE.Int32),
    "DecisionReason": ua.Variant("", _TYPE.String),
    "CutStarts": ua.Variant([], _TYPE.Double),
    "CutEnds": ua.Variant([], _TYPE.Double),
    "Error": ua.Variant("", _TYPE.String),
}


class PlantNodes:
    def __init__(self, server: Server, commands: "PlantCommands") -> None:
        self._server, self._commands = server, commands
        self._input_names: dict[ua.NodeId, str] = {}
        self._inputs: dict[str, Any] = {name: initial.Value for name, initial in INPUTS.items()}
        self._outputs: dict[str, Node] = {}
        self._shown: dict[str, object] = {}
        self._errors: dict[str, str] = {}
        self._obeying = asyncio.Lock()

    async def build(self) -> None:
        index = await self._server.register_namespace(NAMESPACE)

        def named(path: str) -> tuple[ua.NodeId, ua.QualifiedName]:
            return ua.NodeId(ua.String(path), ua.Int16(index)), ua.QualifiedName(path.rpartition(".")[2], index)

        root = await self._server.nodes.objects.add_object(*named("ORSIS"))
        inputs, outputs = await root.add_object(*named("In")), await root.add_object(*named("Out"))
        for name, initial in INPUTS.items():
            node = await inputs.add_variable(*named(f"In.{name}"), initial)
            await node.set_writable()
            self._input_names[node.nodeid] = name
        for name, initial in OUTPUTS.items():
            self._outputs[name] = node = await outputs.add_variable(*named(f"Out.{name}"), initial)
            if initial.is_array:
                await node.write_value_rank(ua.ValueRank.OneDimension)
        self._server.subscribe_server_callback(CallbackType.PostWrite, self._written)

    async def show(self, values: Mapping[str, object]) -> None:
        for name, value in values.items():
            if self._shown.get(name) != value:
                self._shown[name] = value
                await self._outputs[name].write_value(ua.Variant(value, OUTPUTS[name].VariantType))

    async def _written(self, event: ServerItemCallback, _: object) -> None:
        """Obey one write request as a whole, before it is answered: the values first, then End, then Start."""
        written = {
            self._input_names[item.NodeId]: item.Value.Value and item.Value.Value.Value
            for item, status in zip(event.request_params.NodesToWrite, event.response_params, strict=True)
            if item.NodeId in self._input_names and status.is_good()
        }
        if not written:
            return
        async with self._obeying:
            # A controller writes its bits every cycle, so only a rise counts.
            rises = [name for name in ("End", "Start") if written.get(name) is True and self._inputs[name] is not True]
            self._inputs.update(written)
            if "Speed" in written:
                await self._obey("Speed", self._set_speed)
            for name in rises:
                await self._obey("Coil", self._commands.end_coil if name == "End" else self._start_coil)

    async def _obey(self, subject: str, command: Callable[[], None]) -> None:
        """An error stays until a command on the same subject succeeds, so a stream of speeds does not wipe it."""
        problem = ""
        try:
            await asyncio.to_thread(command)
        except Exception as error:  # the controller must hear of any failure, and the link must outlive it
            problem = str(error) or repr(error)
            if problem != self._errors.get(subject):
                log.warning("plant link: %s", problem, exc_info=not isinstance(error, OrsisError))
        self._errors[subject] = problem
        await self.show({"Error": "; ".join(filter(None, self._errors.values()))})

    def _set_speed(self) -> None:
        speed = self._inputs["Speed"]
        if not (isinstance(speed, float) and math.isfinite(speed) and 0 <= speed <= FASTEST_M_PER_S):
            raise OrsisError(f"In.Speed must be from 0 to {FASTEST_M_PER_S:g} metres a second, not {speed}")
        self._commands.set_speed(speed)

    def _start_coil(self) -> None:
        # Controllers pad their strings to a fixed length.
        name, customer, product = (
            str(self._inputs[key] or "").partition("\0")[0].strip() for key in ("CoilId", "Customer", "Product")
        )
        self._commands.start_coil(checked_name(name, "In.CoilId"), customer, product)
