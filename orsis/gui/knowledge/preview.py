"""One taught sample, large, with where it came from."""

from PySide6.QtWidgets import QFormLayout, QStackedWidget

from orsis.gui.open_knowledge import OpenKnowledge
from orsis.gui.widgets.fields import class_title
from orsis.gui.widgets.gallery import close_up
from orsis.gui.widgets.image_view import ImageView
from orsis.gui.widgets.marks import Mark
from orsis.gui.widgets.parts import STRETCH, ElidedLabel, EmptyState, Label, column, holding, plain_tip
from orsis.gui.wording import scale_words, size_words
from orsis.model.sample import LabelKind, Sample

_MARKED = {
    LabelKind.IMAGE: "As a whole image",
    LabelKind.LOCATED: "Located by ORSIS",
    LabelKind.BOX: "With a box",
    LabelKind.OUTLINE: "With an outline",
}


class Preview(QStackedWidget):
    def __init__(self, knowledge: OpenKnowledge) -> None:
        super().__init__()
        self._knowledge = knowledge
        self.view, self.title = ImageView(), ElidedLabel(role="heading")
        self._form = QFormLayout()
        self._form.setHorizontalSpacing(12)
        self.facts = {name: ElidedLabel() for name in ("Probability", "Source", "Marked", "Size", "Scale", "Taught")}
        for name, label in self.facts.items():
            self._form.addRow(Label(name, "muted"), label)
        self.addWidget(EmptyState("image", "No sample selected", "Ctrl or Shift selects several."))
        self.addWidget(holding(column(6, self.title, self.view, 4, self._form, STRETCH)))
        self.view.setFixedHeight(270)
        self.setFixedWidth(270)

    def show_sample(self, sample: Sample | None) -> None:
        self.setCurrentIndex(int(sample is not None))
        if sample is None:
            return
        picture, outline = sample.picture, sample.outline
        marks = [Mark(sample.id, outline, self._knowledge.colour(sample.class_name))] if outline else []
        self.view.show_picture(picture, marks)
        self.view.frame(close_up(picture, outline).grown(24).intersection(picture.box))
        self.title.setText(class_title(sample.class_name))
        facts = {
            "Probability": f"{sample.probability:.2f}",
            "Source": ("Synthetic: " if sample.synthetic else "") + picture.name,
            "Marked": _MARKED[sample.kind],
            "Size": size_words((outline or picture).box, picture.scale),
            "Scale": scale_words(picture.scale) if picture.scale else "Not known",
            "Taught": f"{sample.taught_at.astimezone():%d %b %Y, %H:%M}",
        }
        for name, text in facts.items():
            self.facts[name].setText(text)
            self.facts[name].setToolTip(plain_tip(text))
