"""The `orsis` command. Each command module imports its heavy libraries late, so that `--help` is quick."""

import sys

import typer

from orsis.cli import cameras, coil, evaluate, fractal, inspect, kdb, line, samples, teach, window
from orsis.model.errors import OrsisError

app = typer.Typer(
    help="Find, outline and name defects on steel strip. With no command, open the desktop application.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.callback(invoke_without_command=True)(window.open_window)
for module in (inspect, teach, evaluate, kdb, fractal, line, cameras, coil, samples):
    app.add_typer(module.commands)


def main() -> None:
    words = sys.argv[1:]
    if words and words[0].casefold() == "loadgraf":
        words[0] = "inspect"
    try:
        app(words, prog_name="orsis")
    except (OrsisError, OSError) as error:
        print(f"orsis: {error}", file=sys.stderr)
        sys.exit(1)
