"""The synthetic mill that the commands are tried on."""

from orsis.simulation.strip import draw_still

CLASSES = {"Задир": "file mark", "=scale": "scale", "tear": "tear"}
"""A folder's name, and the simulated class in it."""


def scene(drawn, seed):
    return draw_still(drawn, seed, width=320, height=256, rough=False).picture.pixels
