"""The text of ``DataLoader.explain``."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from torch.utils.data import default_collate, default_convert

from .client import Counts
from .deferred import Deferral, why_not_deferred
from .table import Verdict, translate
from .whole import Whole

_HEADLINES = {
    "whole": "Level: whole. The engine reads, decodes, transforms and caches the images.",
    "deferred": "Level: deferred. The dataset runs in Python, and the engine decodes its images.",
    "none": "Level: none. Nothing runs in the engine, and this is torch's own DataLoader.",
}
_USERS_CODE = "it is your own code"


class Report(NamedTuple):
    level: Literal["whole", "deferred", "none"]
    verdicts: Sequence[Verdict]
    notes: Sequence[str]

    @classmethod
    def of_whole(cls, loader: Any, whole: Whole, counts: Counts) -> Report:
        verdicts = list(whole.verdicts)
        if any(folder.target_transform is not None for folder in whole.folders):
            verdicts.append(Verdict("target_transform", _USERS_CODE))
        if loader.collate_fn not in (default_collate, default_convert):
            verdicts.append(Verdict("collate_fn", _USERS_CODE))
        if counts.made + counts.failed == 0:
            return cls("whole", verdicts, [])
        made = f"The engine has made {counts.made:,} images, {counts.cached:,} from its cache"
        return cls("whole", verdicts, [f"{made}, and left {counts.failed:,} to Pillow."])

    @classmethod
    def below_whole(cls, loader: Any, deferral: Deferral | None, why_not_whole: str) -> Report:
        notes = [f"The dataset cannot move into the engine whole: {why_not_whole}."]
        reason: str | None
        if deferral is None:
            reason = why_not_deferred(loader.dataset)
            transform = getattr(loader.dataset, "__dict__", {}).get("transform")
            verdicts = [Verdict(v.name, v.reason or reason) for v in translate(transform).verdicts]
        else:
            verdicts, reason = deferral.findings(loader.dataset)
        if deferral is None or reason is not None:
            return cls(
                "none", verdicts, [*notes, f"Nor does the engine decode its images: {reason}."]
            )
        if deferral.decoded:
            notes.append(f"The engine has made {deferral.decoded:,} images.")
        return cls("deferred", verdicts, notes)

    def __str__(self) -> str:
        width = max((len(verdict.name) for verdict in self.verdicts), default=0)
        rows = [
            f"  {name:<{width}}  {'native' if reason is None else f'not native: {reason}'}"
            for name, reason in self.verdicts
        ]
        parts = _HEADLINES[self.level], "\n".join(rows), "\n".join(self.notes)
        return "\n\n".join(filter(None, parts))
