"""YAML as the engine reads it.

PyYAML follows YAML 1.1, in which ``1e-3`` is a string and ``no`` is false. The engine follows 1.2.
"""

from __future__ import annotations

import dataclasses
import re
from typing import Any

import yaml

_TAG = "tag:yaml.org,2002:"
_SCALARS = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?([0-9][0-9_]*|0x[0-9a-fA-F_]+|0o[0-7_]+|0b[01_]+)",
    "float": r"[-+]?((\.[0-9]+|[0-9][0-9_]*(\.[0-9_]*)?)([eE][-+]?[0-9]+)?|\.(inf|Inf|INF))"
    r"|\.(nan|NaN|NAN)",
    "merge": r"<<",
}


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers: dict[Any, Any] = {}  # noqa: RUF012


class _Dumper(yaml.SafeDumper):
    """Quotes a string that either version would read as something else."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)


class Inline(dict[str, Any]):
    """A map that is written on one line."""


@dataclasses.dataclass(frozen=True)
class _Spelled:
    """A number as it was written. Only the engine knows whether 007 is a count or a folder."""

    tag: str
    text: str


def _number(loader: _Loader, node: yaml.ScalarNode) -> Any:
    return (
        int(node.value)
        if re.fullmatch(r"0|-?[1-9]\d*", node.value)
        else _Spelled(node.tag, node.value)
    )


for _name in ("int", "float"):
    _Loader.add_constructor(_TAG + _name, _number)
_Dumper.add_representer(
    _Spelled, lambda dumper, value: dumper.represent_scalar(value.tag, value.text)
)
_Dumper.add_representer(
    Inline, lambda dumper, value: dumper.represent_mapping(_TAG + "map", value, flow_style=True)
)
for _name, _pattern in _SCALARS.items():
    for _class in (_Loader, _Dumper):
        _class.add_implicit_resolver(_TAG + _name, re.compile(rf"(?:{_pattern})\Z"), None)


def parse(text: str) -> Any:
    """Reads a document. Raises ValueError for text that is not YAML."""
    try:
        return yaml.load(text, _Loader)
    except yaml.YAMLError as error:
        raise ValueError(str(error)) from None


def dump(document: dict[str, Any]) -> str:
    """Writes a document, with each step's parameters on one line."""
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1 << 30)
