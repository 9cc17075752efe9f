"""A camera's node settings as text, one a line: `ExposureTime = 30.0`."""

import json
import re
import tomllib
from collections.abc import Iterable

from orsis.cameras.settings import NodeValue
from orsis.model.errors import OrsisError

_WORD = re.compile(r"[A-Za-z_]\w*")
_NOT_WORDS = ("true", "false")


def nodes_text(nodes: Iterable[tuple[str, NodeValue]]) -> str:
    return "\n".join(f"{name} = {_written(value)}" for name, value in nodes)


def parse_nodes(text: str) -> list[tuple[str, NodeValue]]:
    """Values are as in TOML, but a single word needs no quotes."""
    nodes = []
    for number, line in enumerate(text.splitlines(), 1):
        name, _, value = (part.strip() for part in line.partition("="))
        if line.strip():
            if not _WORD.fullmatch(name) or (read := _read(value)) is None:
                raise OrsisError(f"line {number} of the nodes must read like ExposureTime = 30.5, not {line.strip()!r}")
            nodes.append((name, read))
    return nodes


def _written(value: NodeValue) -> str:
    return value if isinstance(value, str) and _read(value) == value else json.dumps(value, ensure_ascii=False)


def _read(text: str) -> NodeValue | None:
    if _WORD.fullmatch(text):
        return text.lower() == "true" if text.lower() in _NOT_WORDS else text
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return None
    return value if isinstance(value, NodeValue) else None
