"""The `orsis` command. Each command module imports its heavy libraries late, so that `--help` is quick."""

import glob
import sys

import typer

from orsis.cli import autostart, cameras, coil, doctor, evaluate, fractal, inspect, kdb, line, samples, teach, window
from orsis.model.errors import OrsisError

app = typer.Typer(
    help="Find, outline and name defects on steel strip. With no command, open the desktop application.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.callback(invoke_without_command=True)(window.open_window)
for module in (inspect, teach, evaluate, kdb, fractal, line, autostart, cameras, doctor, coil, samples):
    app.add_typer(module.commands)


PATH_COMMANDS = ("inspect", "teach", "evaluate", "fractal")


def expand_wildcards(words: list[str]) -> list[str]:
    """As a Unix shell would, since Windows leaves that to the program. A pattern that fits nothing stays."""
    expanded = []
    for word in words:
        is_pattern = ("*" in word or "?" in word) and not word.startswith("-")
        # Brackets are common in file names, and are no wildcard on Windows.
        matches = glob.glob(word.replace("[", "[[]")) if is_pattern else []  # noqa: PTH207 (it may be absolute)
        expanded += sorted(matches, key=str.casefold) or [word]
    return expanded


def main() -> None:
    words = sys.argv[1:]
    if words and words[0].casefold() == "loadgraf":
        words[0] = "inspect"
    if sys.platform == "win32" and words and words[0] in PATH_COMMANDS:
        words = expand_wildcards(words)
    try:
        app(words, prog_name="orsis")
    except (OrsisError, OSError) as error:
        print(f"orsis: {error}", file=sys.stderr)
        sys.exit(1)
