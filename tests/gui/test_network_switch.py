from tests.gui.driving import answer, choose_path, click, settle
from tests.neural.weights import write_weights


def test_the_switch_asks_first_takes_weights_from_a_folder_and_follows_undo(open_window, kdb, tmp_path):
    window = open_window(kdb=kdb)
    click(window, "Knowledge")
    switch, knowledge = window.knowledge.network, window.context.knowledge
    switch.click()
    answer("Cancel")
    assert not switch.isChecked() and not knowledge.document.unsaved
    switch.click()
    answer("From a folder…")
    choose_path(write_weights(tmp_path / "weights"))
    settle(window.context)
    assert switch.isChecked() and knowledge.recogniser.classifier.second_opinion
    click(window, "Accuracy")
    settle(window.context)
    assert "Without it" in window.knowledge.accuracy.caption.text()
    knowledge.undo()
    settle(window.context)
    assert not switch.isChecked() and knowledge.recogniser.backbone is None
