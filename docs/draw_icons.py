"""Makes the application's PNG and ICO icons from resources/icons/orsis.svg.

python -m docs.draw_icons
"""

from PIL import Image
from PySide6.QtCore import Qt
from PySide6.QtGui import QImage, QPainter
from PySide6.QtSvg import QSvgRenderer

from orsis.files.paths import shipped

SIDES_PX = (16, 24, 32, 48, 64, 128, 256)


def main() -> None:
    drawing = shipped("resources", "icons", "orsis.svg")
    image = QImage(max(SIDES_PX), max(SIDES_PX), QImage.Format.Format_ARGB32)
    image.fill(Qt.GlobalColor.transparent)
    with QPainter(image) as painter:
        QSvgRenderer(str(drawing)).render(painter)
    image.save(str(drawing.with_suffix(".png")))
    with Image.open(drawing.with_suffix(".png")) as largest:
        largest.save(drawing.with_suffix(".ico"), sizes=[(side, side) for side in SIDES_PX])


if __name__ == "__main__":
    main()
