"""The plant link, through a real OPC UA client on loopback."""

import asyncio
import socket
import sys
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

import pytest
from asyncua import Client, ua
from asyncua.crypto.cert_gen import setup_self_signed_certificate
from asyncua.crypto.security_policies import SecurityPolicyBasic256Sha256
from cryptography.x509.oid import ExtendedKeyUsageOID

from orsis.line.plant.server import PlantLink, PlantState
from orsis.line.plant.settings import PlantSettings
from orsis.model.errors import OrsisError
from orsis.records.types import CoilDecision, Cut, Reason, Verdict, now

HELD = CoilDecision(
    1, "C1", Verdict.HOLD, Verdict.HOLD, "me", now(), "", "G", "", {}, ("top",),
    (Reason(Verdict.HOLD, "a hole"),), (Cut(10.0, 12.0, "hole"),), False,
)  # fmt: skip


class Line:
    def __init__(self):
        self.asked = []

    def start_coil(self, *order):
        if order[0] == "busy":
            raise OrsisError("a coil is running")
        self.asked.append(order)

    def end_coil(self):
        self.asked.append("end")

    def set_speed(self, m_per_s):
        self.asked.append(m_per_s)


class Controller:
    def __init__(self, client, index):
        self.client, self.node = client, lambda path: client.get_node(ua.NodeId(path, index))

    async def write(self, **values):
        await self.client.write_values([self.node(f"In.{name}") for name in values], list(values.values()))

    async def read(self, *names):
        return await self.client.read_values([self.node(f"Out.{name}") for name in names])

    async def wait(self, name, value):
        async with asyncio.timeout(120):
            while await self.read(name) != [value]:
                await asyncio.sleep(0.01)


@asynccontextmanager
async def connected(link, user=None, password=None, keys=None):
    client = Client(link.endpoint, timeout=120, watchdog_intervall=120)
    if user:
        client.set_user(user)
        client.set_password(password)
    if keys:
        await client.set_security(SecurityPolicyBasic256Sha256, *map(str, keys))
    async with client:
        yield Controller(client, await client.get_namespace_index("urn:orsis:line"))


async def own_keys(folder, name, uri):
    keys = folder / f"{name}.der", folder / f"{name}.pem"
    await setup_self_signed_certificate(keys[1], keys[0], uri, "localhost", [ExtendedKeyUsageOID.CLIENT_AUTH], {})
    return keys


@pytest.fixture(scope="module")
def open_link():
    line = Line()
    with PlantLink(PlantSettings(port=0), line) as link:
        yield link, line


def test_the_controller_runs_coils(open_link):
    link, line = open_link
    assert link.endpoint.startswith("opc.tcp://127.0.0.1:")

    async def run():
        async with connected(link) as plc:
            for _ in range(3):  # every cycle of the controller writes the same values
                await plc.write(Start=True, CoilId="Рулон 1 \0\0", Customer="Acme", Product="sheet")
            await plc.write(Speed=6.5, Start=False)
            await plc.write(Start=True, End=True, CoilId="2")
            assert line.asked == [("Рулон 1", "Acme", "sheet"), 6.5, "end", ("2", "Acme", "sheet")]
            for name, error in (("busy", "a coil is running"), (" ", "In.CoilId is empty")):
                await plc.write(Start=False)
                await plc.write(CoilId=name, Start=True)
                await plc.write(Speed=0.0)
                assert await plc.read("Error") == [error]
            for speed in (float("nan"), -1.0, 360.0):
                await plc.write(Speed=speed)
                assert "In.Speed must be" in (await plc.read("Error"))[0]
            assert line.asked[4:] == [0.0, 0.0]

    asyncio.run(run())


def test_the_controller_hears_the_results(open_link, monkeypatch):
    monkeypatch.setattr("orsis.line.plant.server.DECISION_SHOWN_S", 0)
    link, _ = open_link

    async def run():
        async with connected(link) as plc:
            assert await plc.read("Heartbeat", "Inspecting", "DecisionCode") == [0, False, 0]
            link.publish(PlantState(True, "C2", 12.5, True, "tear", {"tear": 1, "scale": 4}, 0.5))
            await plc.wait("Heartbeat", 1)
            shown = await plc.read("Alarm", "CoilId", "DefectCount", "ClassNames", "ClassCounts", "Position")
            assert shown == [True, "C2", 5, ["tear", "scale"], [1, 4], 12.5]
            link.decide(HELD)
            await plc.wait("DecisionCode", 2)
            shown = await plc.read("DecisionCoilId", "Decision", "DecisionReason", "CutStarts", "CutEnds", "Heartbeat")
            assert shown == ["C1", "hold", "a hole", [10], [12], 1]
            for outdated, code in ((False, 1), (True, 2)):
                link.decide(replace(HELD, verdict=Verdict.RELEASE, outdated=outdated))
                await plc.wait("DecisionCode", code)
            link.publish(PlantState(True, "C1"))
            await plc.wait("DecisionCode", 0)
            with pytest.raises(ua.UaStatusCodeError):
                await plc.node("Out.Decision").write_value("release")

    asyncio.run(run())


def test_a_login_needs_encryption_and_the_right_password(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("ORSIS_PLANT_PASSWORD", "пароль-7")
    caplog.set_level("DEBUG", "orsis")
    line = Line()

    async def run(link):
        keys = await own_keys(tmp_path, "plc", Client(link.endpoint).application_uri)
        for refused in (
            (),
            ("plc", "пароль-7"),
            (None, None, keys),
            ("plc", "wrong", keys),
            ("admin", "пароль-7", keys),
        ):
            with pytest.raises(ua.UaError):
                async with connected(link, *refused) as plc:
                    await plc.write(Speed=1.0)
        async with connected(link, "plc", "пароль-7", keys) as plc:
            await plc.write(Speed=2.0)
        endpoints = await Client(link.endpoint, timeout=120).connect_and_get_server_endpoints()
        assert {endpoint.SecurityMode for endpoint in endpoints} == {ua.MessageSecurityMode.SignAndEncrypt}

    with PlantLink(PlantSettings(port=0, user="plc"), line) as link:
        asyncio.run(run(link))
    assert line.asked == [2.0]
    assert "пароль" not in caplog.text


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"address": "0.0.0.0"}, "needs encryption and a login"),
        ({"address": "::"}, "needs encryption and a login"),
        ({"address": "line-pc", "user": "plc"}, "must be an IP address"),
        ({"port": 70_000}, "port"),
        ({"user": "plc", "certificate": Path("a")}, "both or neither"),
    ],
)
def test_unsafe_settings_are_refused_before_anything_listens(settings, message):
    with pytest.raises(OrsisError, match=message):
        PlantSettings(**settings)


def test_what_stops_the_link_from_starting_is_named(tmp_path, monkeypatch):
    def refused(message, **settings):
        with pytest.raises(OrsisError, match=message), PlantLink(PlantSettings(**{"port": 0, **settings}), Line()):
            pass

    monkeypatch.delenv("ORSIS_PLANT_PASSWORD", raising=False)
    refused("ORSIS_PLANT_PASSWORD", user="plc")
    monkeypatch.setenv("ORSIS_PLANT_PASSWORD", "x")
    (certificate, _), (_, other_key) = (asyncio.run(own_keys(tmp_path, name, "urn:test")) for name in "ab")
    refused("is not the key of", user="plc", certificate=certificate, private_key=other_key)
    refused("not PEM or DER", user="plc", certificate=other_key, private_key=other_key)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        refused("cannot listen", port=taken.getsockname()[1])
    monkeypatch.setitem(sys.modules, "asyncua", None)
    refused(r'pip install "orsis\[opcua\]"')
