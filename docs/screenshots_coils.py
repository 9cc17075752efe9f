"""Makes the manual's pictures of the review desk, from synthetic coils.

python -m docs.screenshots_coils [FOLDER]      into docs/images unless a folder is given; it needs no display
"""

import os
import sys
from pathlib import Path

from docs.example_coils import store_shift
from docs.screenshots import FOLDER, save, shown_window
from orsis.gui.review.files import GRADING, ROLLS
from tests.gui.driving import click, click_row, click_tab, settle, wait_until


def reviewing(folder: Path) -> None:
    with shown_window("light") as window:

        def take(name: str) -> None:
            settle(window.context)
            save(window, folder / f"reviewing-{name}.png")

        os.environ.pop("ORSIS_DB", None)
        store_shift()
        for kind in (GRADING, ROLLS):
            kind.use(window.context, kind.example)
        window.visit("Coils")
        review = wait_until(lambda: window.workspaces.get("Coils"))
        take("search")

        window.use_theme("dark")
        click(review, "Open coil")
        page = review.page
        wait_until(page.isVisible)
        page.defects.order.setCurrentText("Alarms first")
        settle(window.context)
        click_row(page.defects.gallery, 0)
        take("coil")

        window.use_theme("light")
        for tab in ("Repeats", "Decision"):
            click_tab(page.tabs, tab)
            take(tab.lower())


def main() -> None:
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else FOLDER
    folder.mkdir(parents=True, exist_ok=True)
    reviewing(folder)


if __name__ == "__main__":
    main()
