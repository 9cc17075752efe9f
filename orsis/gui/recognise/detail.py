"""The panel that explains the selected defect."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QLabel, QStackedWidget, QTabWidget

from orsis.gui.context import AppContext
from orsis.gui.recognise.decision_pages import ClassPage, FeaturesPage, MembershipPage
from orsis.gui.recognise.findings import confidence_words, remarks
from orsis.gui.recognise.session import ImageSession
from orsis.gui.recognise.surface_pages import FractalPage, StructurePage
from orsis.gui.widgets.parts import Button, ElidedLabel, EmptyState, Label, card, plain_tip, row, set_tone, swatch
from orsis.gui.wording import size_words


class Detail(QStackedWidget):
    correction_asked = Signal(object)  # a defect

    def __init__(self, context: AppContext, session: ImageSession) -> None:
        super().__init__()
        self._context, self._session = context, session
        self._dot, self.title, self.confidence = QLabel(), ElidedLabel(role="title"), Label(role="title")
        self.caption = ElidedLabel(role="caption")
        self.decision, self.features = ClassPage(context, session), FeaturesPage(context, session)
        self.membership = MembershipPage(context, session)
        self.structure, self.fractal = StructurePage(context, session), FractalPage(context, session)
        self.tabs = QTabWidget(usesScrollButtons=False)
        for title, page in (
            ("Class", self.decision),
            ("Features", self.features),
            ("Membership", self.membership),
            ("Structure", self.structure),
            ("Fractal", self.fractal),
        ):
            self.tabs.addTab(page, title)
        correct = Button("Correct or confirm", lambda: self.correction_asked.emit(session.selected), icon="edit")
        head = row(self._dot, self.title, self.confidence, gap=6, grow=self.title)
        text = "Click one on the image or in the table, to see its measurements and why it has its name."
        self.addWidget(card(EmptyState("pointer", "No defect selected", text)))
        self.addWidget(card(head, self.caption, self.tabs, 4, correct, gap=4, grow=self.tabs))
        self.features.feature_opened.connect(self._show_membership)
        session.selected_changed.connect(self._refresh)

    def _refresh(self) -> None:
        defect, inspection = self._session.selected, self._session.inspection
        self.setCurrentIndex(int(defect is not None))
        if defect and inspection:
            self._dot.setPixmap(swatch(self._context.knowledge.colour(defect.class_name)).pixmap(22))
            self.title.setText(defect.class_name)
            self.title.setToolTip(plain_tip(defect.class_name))
            self.confidence.setText(confidence_words(defect))
            words = (f"Defect {defect.id}", size_words(defect.box, inspection.scale), remarks(defect))
            self.caption.setText("  ·  ".join(filter(None, words)))
            set_tone(self.caption, "danger" if defect.alarm else "")

    def _show_membership(self, feature: str) -> None:
        self.membership.choose(feature)
        self.tabs.setCurrentWidget(self.membership)
