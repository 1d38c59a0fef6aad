"""Maps the fields that an operator declares to those of a sample, and back."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import Any

from .values import UnusableValue


class Ports:
    """The fields of an operator with ``reads``, ``optional`` or ``writes``, in one step."""

    def __init__(self, spec: dict[str, Any], setup: dict[str, Any]) -> None:
        renamed = dict(setup.get("fields", {}))
        if setup["field"]:
            renamed[spec["reads"][0]["field"]] = setup["field"]
        self._reads, self._writes = (
            {port["field"]: renamed.get(port["field"], port["field"]) for port in ports}
            for ports in (spec["reads"], spec["writes"])
        )
        self._optional = {port["field"] for port in spec["reads"] if port["optional"]}

    def read(self, fields: dict[str, Any]) -> dict[str, Any]:
        """Returns the function's argument."""
        data = {}
        for own, name in self._reads.items():
            if self._absent(own, fields):
                continue
            if name not in fields:
                raise UnusableValue(f"the sample has no field {name!r}")
            # A change to a field that is not written would reach only the steps of this process.
            data[own] = fields[name] if own in self._writes else copy.deepcopy(fields[name])
        return data

    def written(self, result: Any, fields: dict[str, Any]) -> dict[str, Any]:
        """Returns what the function's result writes to a sample that had these fields."""
        if not isinstance(result, Mapping):
            raise UnusableValue(f"the function must return a dict with {', '.join(self._writes)}")
        for own in result:
            if own not in self._reads and own not in self._writes:
                raise UnusableValue(f"the function returned field {own!r}; add it to writes=")
        changed = {}
        for own, name in self._writes.items():
            if self._absent(own, fields):
                if result.get(own) is not None:
                    raise UnusableValue(
                        f"field {name!r} is optional and the sample lacks it, "
                        "so it cannot be written"
                    )
            elif own in result:
                changed[name] = result[own]
            else:
                raise UnusableValue(f"the function's result lacks field {own!r} of writes=")
        return changed

    def _absent(self, own: str, fields: dict[str, Any]) -> bool:
        return own in self._optional and fields.get(self._reads[own]) is None
