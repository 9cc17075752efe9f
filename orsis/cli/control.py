"""`orsis control`: the running line's buttons, for scripts and for a PC without a screen."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from orsis.cli.options import JsonOption, kdb_path
from orsis.cli.printing import percent, print_table, progress_bar, say

if TYPE_CHECKING:
    from orsis.line.ipc.client import LineClient
    from orsis.line.ipc.messages import KnowledgeStatus

commands = typer.Typer(help="Give commands to the running line service.", no_args_is_help=True)

CoilArgument = Annotated[str | None, typer.Argument(metavar="[ID]", help="Default: date and time.")]


def _line() -> "LineClient":
    from orsis.line.ipc.client import LineClient

    return LineClient()


def _say_knowledge(knowledge: "KnowledgeStatus") -> None:
    untaught = "" if knowledge.taught else ", not taught yet"
    say(f"knowledge: {knowledge.name}, revision {knowledge.revision[:12]}{untaught}")


@commands.command()
def status(as_json: JsonOption = False) -> None:
    """Show the coil, the cameras and the unacknowledged alarms. Exits with 1 unless the line is inspecting."""
    from orsis.inspection.export import json_line
    from orsis.line.ipc.link import codec
    from orsis.line.ipc.messages import LiveAlarm, Status

    state, alarms = _line().status(), _line().alarms()
    if as_json:
        listed = codec(tuple[LiveAlarm, ...]).dump_python(alarms, mode="json")
        say(json_line({**codec(Status).dump_python(state, mode="json"), "alarms": listed}))
    else:
        say(f"{state.line}: {'inspecting' if state.inspecting else f'NOT INSPECTING: {state.why_not}'}")
        if coil := state.coil:
            say(f"coil {coil.name} at {coil.position_m:.1f} m, {coil.uninspected_m:.2f} m not inspected")
            say(f"defects: {', '.join(f'{name} {count}' for name, count in coil.counts.items()) or 'none'}")
            say(f"dismissed as sound: {coil.dismissed}")
        say(f"speed {state.speed_m_s:.2f} m/s, load {state.load:.0%}{', FLOOD' if state.flood else ''}")
        say(f"records: {state.storage}, {state.database} {state.storage_problem}".rstrip())
        _say_knowledge(state.knowledge)
        rows = [
            (each.name, each.side, each.state, round(each.lines_per_s), each.lines_uninspected)
            for each in state.cameras
        ]
        print_table(("camera", "side", "state", "lines a second", "lines not inspected"), rows)
        for alarm in alarms:
            times = f" ({alarm.count} times)" if alarm.count > 1 else ""
            say(f"ALARM {alarm.raised_at.astimezone():%H:%M:%S} {alarm.message}{times}")
    if not state.inspecting:
        raise typer.Exit(1)


@commands.command()
def start(coil: CoilArgument = None) -> None:
    """Begin to inspect a coil."""
    _line().start(coil)


@commands.command()
def next_coil(coil: CoilArgument = None) -> None:
    """End the running coil, and begin the next at the same line."""
    _line().next_coil(coil)


@commands.command()
def stop() -> None:
    """Stop inspecting. The coil stays unfinished."""
    _line().stop()


@commands.command()
def acknowledge() -> None:
    """Print every alarm, and acknowledge it."""
    alarms = _line().alarms()
    for alarm in alarms:
        say(alarm.message)
    _line().acknowledge(alarm.key for alarm in alarms)


@commands.command()
def save(
    metres: Annotated[float | None, typer.Argument(min=0.001, max=1e6, help="Default: all that is held.")] = None,
    folder: Annotated[Path | None, typer.Option(metavar="DIR", help="Default: in the user's folder.")] = None,
) -> None:
    """Save the last metres of strip, as a TIFF for each camera."""
    for path in _line().save_strip(metres, folder):
        say(str(path))


@commands.command()
def publish(
    kdb: Annotated[Path, typer.Argument(metavar="KDB")],
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
) -> None:
    """Show how each class's recall would change, then put a knowledge base on the running line."""
    from orsis.line.recall import recall_changes

    kdb = kdb_path(kdb)
    with progress_bar("Comparing") as progress:
        changes = recall_changes(Path(_line().status().knowledge.path), kdb, progress)
    rows = [(change.class_name, change.samples, percent(change.before), percent(change.after)) for change in changes]
    print_table(("class", "samples", "recall now", "recall after"), rows)
    if not yes:
        typer.confirm("Publish?", abort=True, err=True)
    _say_knowledge(_line().publish(kdb))


@commands.command()
def roll_back() -> None:
    """Return to the knowledge base that ran before the last one published."""
    _say_knowledge(_line().roll_back())


@commands.command()
def shut_down() -> None:
    """End the service, once it has stored everything."""
    _line().shut_down()
