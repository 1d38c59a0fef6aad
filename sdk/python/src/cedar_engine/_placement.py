"""The arguments that say where a pipeline's work is done."""

from __future__ import annotations

import dataclasses
import operator
from collections.abc import Iterable, Mapping
from typing import Any

from .errors import PipelineError

_MAX_WORKERS = 8


@dataclasses.dataclass(frozen=True)
class Placement:
    """At most one of ``server``, ``remote`` and ``cluster`` is set. See ``Pipeline.loader``."""

    server: str | None = None
    remote: str | Iterable[str] | None = None
    remote_only: bool = False
    cluster: str | None = None
    max_workers: int | None = None
    worker_options: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        given = [n for n in ("server", "remote", "cluster") if getattr(self, n) is not None]
        if len(given) > 1:
            raise PipelineError(f"{'= and '.join(given)}= each say where to run: pass only one")
        if self.server is not None and not (isinstance(self.server, str) and self.server):
            raise PipelineError(f'server takes an address such as "host:7070", not {self.server!r}')
        if self.cluster not in (None, "ray"):
            raise PipelineError(f'cluster takes only "ray", not {self.cluster!r}')
        if self.cluster is None and (self.max_workers, self.worker_options) != (None, None):
            raise PipelineError('max_workers and worker_options need cluster="ray"')
        if self.remote_only and given in ([], ["server"]):
            raise PipelineError('remote_only needs remote= or cluster="ray"')
        if self.max_workers is not None and (
            not hasattr(self.max_workers, "__index__") or self.max_workers < 1
        ):
            raise PipelineError(f"max_workers must be an integer from 1, not {self.max_workers!r}")

    @property
    def most_workers(self) -> int:
        return operator.index(self.max_workers or _MAX_WORKERS)

    def refuse_other_machines(self, reason: str) -> None:
        """Raises if the work is to go anywhere but to this machine's own engine."""
        for name in ("server", "remote", "cluster"):
            if getattr(self, name) is not None:
                raise PipelineError(f"{name}= cannot be used here: {reason}")

    def fixed_workers(self) -> dict[str, Any]:
        """Returns what ``remote`` adds to the arguments of the engine's ``open``."""
        if self.remote is None:
            return {}
        return {"remote": {"addresses": addresses(self.remote), "only": bool(self.remote_only)}}


def addresses(given: str | Iterable[str]) -> list[str]:
    """Takes a list, or one text with commas as on the command line."""
    if isinstance(given, str):
        return [address.strip() for address in given.split(",") if address.strip()]
    listed = list(given) if isinstance(given, Iterable) else None
    if listed is not None and all(isinstance(address, str) for address in listed):
        return listed
    raise PipelineError(f'remote takes addresses such as ["host:7401"], not {given!r}')
