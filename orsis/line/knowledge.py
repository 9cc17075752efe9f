"""The knowledge that the line runs on: publishing a .kdb, and rolling it back.

The line keeps its own copy of each, so that teaching goes on in the original without reaching the line, and a restart
takes up what was last published.
"""

import logging
import shutil
import threading
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Literal

from orsis.files.atomic import replacing
from orsis.files.paths import default_kdb
from orsis.inspection.alarms import DEFAULT_ALARMS, check_alarms
from orsis.inspection.inspector import Inspector
from orsis.knowledge.file import read_stamp
from orsis.knowledge.recogniser import Recogniser
from orsis.line.assembly import REPLAY, Line
from orsis.line.ipc.link import codec
from orsis.line.ipc.messages import KnowledgeStatus
from orsis.model.classes import UNKNOWN, class_key
from orsis.model.errors import OrsisError
from orsis.model.settings import AlarmRule
from orsis.records.types import new_key, now
from orsis.teaching.session.store import open_recogniser

log = logging.getLogger(__name__)

COPIES_KEPT = 10


@dataclass(frozen=True, eq=False)
class Knowledge:
    inspector: Inspector
    status: KnowledgeStatus

    @property
    def revision(self) -> str:
        return self.inspector.recogniser.revision


@dataclass(frozen=True)
class Publication:
    copy: str  # the file's name in the line's folder
    name: str
    published_at: datetime
    who: str


@dataclass(frozen=True)
class History:
    origin: str = ""  # the file that the settings named; empty for the one that ships with ORSIS
    publications: tuple[Publication, ...] = ()  # the last is in use
    version: Literal[1] = 1


def _for_untaught(rules: tuple[AlarmRule, ...] | None) -> tuple[AlarmRule, ...] | None:
    """No defect gets a taught class, so large `unknown` ones alarm in place of the rules that name one."""
    if rules is None:
        return None
    kept = [
        replace(rule, classes=(UNKNOWN,) if rule.classes else ())
        for rule in rules
        if not rule.classes or UNKNOWN in map(class_key, rule.classes)
    ]
    stand_ins = [rule for rule in DEFAULT_ALARMS if UNKNOWN in rule.classes] if len(kept) < len(rules) else []
    return (*kept, *stand_ins)


class KnowledgeRegistry:
    """Without a `folder` the line's .kdb is used where it lies, and nothing can be published."""

    def __init__(self, line: Line, folder: Path | None) -> None:
        self._line, self._folder = line, folder
        self._lock = threading.Lock()
        self._retired: list[Inspector] = []
        self.note = ""  # for whoever started the line
        path, origin = line.kdb or default_kdb(), str(line.kdb.resolve()) if line.kdb else ""
        self._history = self._read_history()
        if folder is None:
            self.current = self._opened(path, path.name, None)
        elif line.kdb_insisted or origin != self._history.origin or len(self._history.publications) < 1 + (not origin):
            self._history = replace(self._history, origin=origin)
            self._publish(path, "start-up", starting=True)
        else:
            self._use(self._history)
            with suppress(OrsisError):
                if origin and read_stamp(path) != read_stamp(Path(self.current.status.path)):
                    self.note = f"the line runs {self.current.status.name} as last published; {path} differs from it"

    def publish(self, path: Path, who: str) -> KnowledgeStatus:
        with self._lock:
            self._publish(path, who)
            return self.current.status

    def roll_back(self, who: str) -> KnowledgeStatus:
        with self._lock:
            if len(self._history.publications) < 2:
                raise OrsisError("nothing was published before the knowledge base in use")
            self._use(replace(self._history, publications=self._history.publications[:-1]))
            log.info("%s rolled back to %s, revision %s", who, self.current.status.name, self.current.status.revision)
            return self.current.status

    def release_retired(self, in_use: Collection[Inspector] = ()) -> None:
        """End the threads of earlier knowledge, once every camera has taken up the latest."""
        retired = list(self._retired)
        if all(inspector is self.current.inspector for inspector in in_use):
            for inspector in retired:
                self._retired.remove(inspector)
                inspector.close()

    def close(self) -> None:
        self.release_retired()
        self.current.inspector.close()

    def _publish(self, path: Path, who: str, starting: bool = False) -> None:
        assert self._folder is not None
        earlier, stamp = self._history.publications, read_stamp(path)  # a bad file is refused under its own name
        with suppress(OrsisError):
            if earlier and stamp == read_stamp(self._folder / earlier[-1].copy):
                if starting:
                    return self._use(self._history)
                earlier = earlier[:-1]  # the same again: a roll back should go further than to itself
        publication = Publication(f"{new_key()}.kdb", path.name, now(), who)
        try:
            with replacing(self._folder / publication.copy) as copy, path.open("rb") as original:
                shutil.copyfileobj(original, copy)
            if not starting and self.current.status.taught and self._names_nothing(self._folder / publication.copy):
                raise OrsisError(f"{path}: holds synthetic samples, so on real cameras it would name no defect")
            self._use(replace(self._history, publications=(*earlier, publication)[-COPIES_KEPT:]))
        finally:
            self._remove_stray_copies()
        log.info("%s published %s, revision %s", who, path, self.current.status.revision)

    def _names_nothing(self, path: Path) -> bool:
        return self._line.real and open_recogniser(path).synthetic

    def _use(self, history: History) -> None:
        assert self._folder is not None
        *earlier, latest = history.publications
        knowledge = self._opened(self._folder / latest.copy, latest.name, earlier[-1].name if earlier else None)
        try:
            with replacing(self._folder / "history.json") as file:
                file.write(codec(History).dump_json(history, indent=2))
        except OrsisError:
            knowledge.inspector.close()
            raise
        previous: Knowledge | None = getattr(self, "current", None)
        self._history, self.current = history, knowledge
        if previous:
            self._retired.append(previous.inspector)

    def _opened(self, path: Path, name: str, previous: str | None) -> Knowledge:
        stored, settings = open_recogniser(path), self._line.inspection
        check_alarms(settings.alarms or (), stored.classes)
        taught = not (self._line.real and stored.synthetic)
        if taught:
            inspector = Inspector(stored, settings)
        else:
            inspector = Inspector(Recogniser.untaught(), replace(settings, alarms=_for_untaught(settings.alarms)))
        if self._line.live:
            inspector.warm_up()
        classes = inspector.recogniser.classes
        status = KnowledgeStatus(name, stored.revision, str(path), classes, stored.synthetic, taught, previous)
        return Knowledge(inspector, status)

    def _read_history(self) -> History:
        if self._folder is None or self._line.source == REPLAY or not (path := self._folder / "history.json").exists():
            return History()
        try:
            return codec(History).validate_json(path.read_bytes())
        except (OSError, ValueError):
            raise OrsisError(
                f"{path}: the list of what was published cannot be read; remove it to start anew"
            ) from None

    def _remove_stray_copies(self) -> None:
        assert self._folder is not None
        wanted = {publication.copy for publication in self._history.publications}
        for path in self._folder.glob("*.kdb"):
            if path.name not in wanted:
                with suppress(OSError):  # a window may be reading it
                    path.unlink()
