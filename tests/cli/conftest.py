import json
import sys
from typing import NamedTuple

import pytest
from PIL import Image

import orsis
from orsis.cli.app import main
from tests.cli.mill import CLASSES, scene


class Run(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def records(self):
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture(scope="session")
def mill(tmp_path_factory):
    """`teach/` and `test/` of class folders, and `mill.kdb`. Tests do not change them."""
    folder = tmp_path_factory.mktemp("mill")
    for part, seeds in (("teach", range(6)), ("test", range(50, 52))):
        for name, drawn in CLASSES.items():
            (folder / part / name).mkdir(parents=True)
            for seed in seeds:
                Image.fromarray(scene(drawn, seed)).save(folder / part / name / f"{seed}.png")
    orsis.teach(folder / "mill.kdb", folder / "teach", synthetic=True)
    return folder


@pytest.fixture
def run(monkeypatch, capsys):
    def run(*words):
        monkeypatch.setattr(sys, "argv", ["orsis", *map(str, words)])
        with pytest.raises(SystemExit) as ended:
            main()
        return Run(ended.value.code or 0, *capsys.readouterr())

    return run
