"""The `orsis` command, run inside the test's own process."""

import gc
import io
import signal
import sys
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple
from unittest.mock import patch

from orsis.cli.app import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


def orsis(*words, typed=""):
    out, err, status = io.StringIO(), io.StringIO(), 0
    with (
        redirect_stdout(out),
        redirect_stderr(err),
        patch.multiple(sys, argv=["orsis", *map(str, words)], stdin=io.StringIO(typed), setswitchinterval=id),
        patch.object(signal, "signal"),
        patch.object(gc, "freeze"),
    ):
        try:
            main()
        except SystemExit as leaving:
            status = leaving.code or 0
    return Outcome(status, out.getvalue(), err.getvalue())
