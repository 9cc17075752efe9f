"""Teaching from a coil's corrections, and judging a coil again by what has been taught since."""

from pathlib import Path

from orsis.gui import dialogs, knowledge_files
from orsis.gui.review.open_coil import OpenCoil
from orsis.gui.review.parts import ListingTable
from orsis.model.classes import UNKNOWN
from orsis.model.progress import Progress
from orsis.model.sample import DEFAULT_PROBABILITY, Sample
from orsis.model.wording import counted
from orsis.records.db.archive import Archive
from orsis.records.report.wording import Listing
from orsis.records.types import Coil
from orsis.records.write.reclassify import Reclassified, reclassify
from orsis.records.write.review import current_user
from orsis.teaching.candidates import Candidate, with_answers
from orsis.teaching.session.store import open_recogniser


def teach_reviewed(coil: OpenCoil) -> None:
    """Add the selected defects that a person has named to the open knowledge base."""
    context, archive, stored, numbers = coil.context, coil.archive, coil.map.coil, coil.numbers
    knowledge, synthetic = context.knowledge, stored.source == "simulator"

    def cut(progress: Progress) -> list[Sample]:
        samples = []
        for done, number in enumerate(numbers):
            progress(done, len(numbers))
            defect = archive.defect(stored, number)
            if defect.picture and defect.reviewed and defect.class_name != UNKNOWN:
                candidate = Candidate(defect.picture, defect.outline_in_picture, synthetic=synthetic)
                samples.append(candidate.sample(defect.class_name, DEFAULT_PROBABILITY))
        return samples

    def learn(samples: list[Sample]) -> None:
        if not samples:
            context.show_error("Nothing was taught", "no picture is kept of these defects")
            return
        taught = counted(len(samples), "sample")
        knowledge.edit(f"Teach {taught} from coil {stored.name}", with_answers(knowledge.base, samples))
        left = len(numbers) - len(samples)
        rest = f" {left:,} had no picture, or no class from a person." if left else ""
        context.say(f"Taught {taught} to {knowledge.document.name}.{rest} Ctrl+S saves, and Ctrl+Z undoes.")

    def teach() -> None:
        context.tasks.run(cut, learn, title="Teaching")

    if synthetic and knowledge.base.samples and not knowledge.base.synthetic:
        text = f"With a sample from the simulator, {knowledge.document.name} names nothing on real cameras."
        dialogs.ask(context.front, "Teach synthetic strip?", text, ("Teach", teach), ("Cancel", None), tone="warning")
    else:
        teach()


def choose_and_reclassify(coil: OpenCoil) -> None:
    """From a saved file, so that the revision that goes on record can be found again."""
    context = coil.context
    start = context.knowledge.document.path or context.preferences.folder("knowledge")
    title = "Reclassify with a saved knowledge DB"
    dialogs.choose_files(context.front, title, start, knowledge_files.KINDS, lambda paths: _try_out(coil, paths[0]))


def _try_out(coil: OpenCoil, kdb: Path) -> None:
    """Nothing is stored until the user has seen what would change."""
    context, archive, stored, rule = coil.context, coil.archive, coil.map.coil, coil.context.settings.rule

    def judge(progress: Progress) -> Reclassified:
        return reclassify(archive, stored, open_recogniser(kdb, progress), current_user(), progress, False, rule)

    def store(_: Archive, __: Coil, progress: Progress) -> Reclassified:
        return reclassify(archive, stored, open_recogniser(kdb, progress), current_user(), progress, True, rule)

    def stored_all(result: Reclassified) -> None:
        context.say(f"Coil {stored.title}: {counted(sum(result.changed.values()), 'defect')} changed class.")

    def offer(result: Reclassified) -> None:
        moves = sorted(result.changed.items(), key=lambda move: -move[1])
        table = ListingTable("Changes", "now")
        table.show_listing(
            Listing(("was", "now", "defects"), [(*move, f"{count:,}") for move, count in moves]), "No class changes."
        )
        table.setFixedHeight(190)
        text = (
            f"{kdb.name} gives {sum(result.changed.values()):,} of {counted(result.judged, 'defect')} another class. "
            f"Left as they are: {result.kept_reviewed:,} named by a person, "
            f"{result.without_picture:,} without a picture. What the line found stays on record."
        )
        choices: list[dialogs.Choice] = [
            ("Cancel", None),
            ("Store", lambda: coil.write("Reclassifying", store, stored_all, True)),
        ]
        title = f"Reclassify coil {stored.title}?"
        dialogs.Message(context.front, title, text, choices if result.judged else choices[:1], body=table).open()

    context.tasks.run(judge, offer, title="Reclassifying", key="reclassify")
