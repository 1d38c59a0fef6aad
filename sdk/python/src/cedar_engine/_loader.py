"""The loader: an engine's batches, one epoch for each pass, for the rank that this process has."""

from __future__ import annotations

import dataclasses
import multiprocessing.context
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Literal, NoReturn

from . import _frameworks, _requests
from ._advice import DATALOADER_ATTRIBUTES
from ._cursor import Cursor, Loaded
from ._delivery import Delivery, Form
from ._document import Document
from ._engine import Engine
from ._pass import Pass
from ._placement import Placement, addresses
from ._session import Recipe, Session
from .errors import PipelineError


class Stats(dict[str, Any]):
    """A loader's counters. Printed, they say how long the trainer waited, and for which step."""

    text = ""

    def __str__(self) -> str:
        return self.text


class Loader:
    """Yields a pipeline's batches as dicts, or as tuples. ``Pipeline.loader`` makes one.

    Each pass is the next epoch. A batch stays valid, and may be written to, for as long as any
    view of it lives, even after ``close``.
    """

    batch_sampler = None  # Frameworks read it wherever they find a sampler.

    def __init__(
        self,
        document: Document,
        options: Mapping[str, Any],
        form: Form,
        rank: int | None,
        world_size: int | None,
        placement: Placement,
    ) -> None:
        self._delivery = Delivery(form, document)
        if placement.remote is not None:  # It may be an iterator, and is needed for each opening.
            placement = dataclasses.replace(placement, remote=addresses(placement.remote))
        recipe = Recipe(document, {**options, **self._delivery.options}, placement)
        self._cursor = Cursor(recipe, rank, world_size)
        _frameworks.attach()

    @property
    def classes(self) -> list[str]:
        """The names of the labels, in label order. Empty if the source has none."""
        return self._session.classes

    @classes.setter
    def classes(self, names: list[str]) -> None:
        self._session.classes = names

    @property
    def rank(self) -> int:
        """This process's place among those that divide the data."""
        self._cursor.follow_ranks()
        return self._cursor.layout.rank

    @property
    def world_size(self) -> int:
        """The number of processes that divide the data."""
        return self._cursor.world_size

    @property
    def epoch(self) -> int:
        """The epoch of the pass under way, else of the next one."""
        return self._cursor.epoch

    @property
    def class_to_idx(self) -> dict[str, int]:
        """The label of each class name."""
        return {name: label for label, name in enumerate(self.classes)}

    @property
    def sampler(self) -> _Sampler:
        """Has ``set_epoch``, for code that expects a ``DistributedSampler`` here."""
        return _Sampler(self._cursor)

    def __iter__(self) -> Iterator[Any]:
        self._cursor.check()
        return Pass(self._cursor, self._delivery)

    def __len__(self) -> int:
        """The number of batches in a whole epoch of this rank."""
        return self._cursor.batches_per_epoch()

    def __bool__(self) -> bool:
        return True

    def set_epoch(self, epoch: int) -> None:
        """Makes the next pass that epoch. A state that was just loaded in it keeps its position."""
        self._cursor.set_epoch(epoch)

    def state_dict(self) -> dict[str, Any]:
        """Returns the position after the last batch that was delivered, as plain data."""
        return self._cursor.state_dict()

    def load_state_dict(self, state: Mapping[str, Any], strict: bool = True) -> None:
        """Makes the next pass go on from a state. ``strict=False`` accepts one that differs."""
        self._cursor.load_state_dict(state, strict)

    def stats(self) -> Stats:
        """Returns the counters of the run so far."""
        result = self._session.stats()
        stats = Stats(result["stats"])
        stats.text = result["text"]
        if self._session.cluster is not None:
            stats.update(self._session.cluster.counts())
        return stats

    def set_remote(self, remote: str | Iterable[str]) -> None:
        """Replaces the workers of a loader that was given ``remote``, even in mid-epoch."""
        session = self._session
        if session.cluster is not None:
            raise PipelineError('with cluster="ray" the loader chooses its workers itself')
        listed = addresses(remote)
        session.engine.call("set_remote", addresses=listed)
        placement = dataclasses.replace(session.recipe.placement, remote=listed)
        session.recipe = session.recipe._replace(placement=placement)

    def explain(
        self, *, analyze: bool = False, format: Literal["text", "json", "graphviz"] = "text"
    ) -> str:
        """Returns the plan that this loader runs."""
        self._cursor.follow_ranks()
        return _requests.explain(self._engine, analyze, format)

    def close(self) -> None:
        """Ends the engine. Batches that are still held stay valid."""
        self._session.close()
        self._delivery.close()

    def __enter__(self) -> Loader:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __getitem__(self, index: object) -> NoReturn:
        raise TypeError(
            "a loader has no index, and takes the place of a DataLoader rather than going inside "
            "one: iterate over it directly"
        )

    def __reduce__(self) -> tuple[Any, ...]:
        if multiprocessing.context.get_spawning_popen() is None:
            raise TypeError(
                "a loader cannot be pickled or sent to a DataLoader's workers: save its "
                "state_dict(), or send the pipeline and call loader() there"
            )
        recipe = self._session.recipe
        if recipe.options.get("interactive") and recipe.document.hostings:
            raise TypeError(
                "a loader with workers=0 cannot be sent to another process: send the pipeline, "
                "and call loader() there"
            )
        document, options, placement = recipe.to_send()
        arguments = document, options, self._delivery.form, *self._cursor.arguments, placement
        return Loader, arguments, self._cursor.position_to_send()

    def __setstate__(self, position: tuple[int, Loaded | None]) -> None:
        self._cursor.take_sent_position(position)

    if not TYPE_CHECKING:  # A type checker would take every name to exist.

        def __getattr__(self, name: str) -> Any:
            if advice := DATALOADER_ATTRIBUTES.get(name):
                raise AttributeError(f"unlike a DataLoader, a loader has no {name}: {advice}")
            return object.__getattribute__(self, name)

    # For the adapters of frameworks.

    @property
    def _session(self) -> Session:
        return self._cursor.session

    @property
    def _engine(self) -> Engine:
        return self._session.engine

    @property
    def _length(self) -> int | None:
        self._cursor.follow_ranks()
        return self._session.length

    def _dicts(self) -> Pass:
        """Returns a pass whose batches have all fields and rows, whatever ``fields=`` says."""
        self._cursor.check()
        return Pass(self._cursor, self._delivery, as_dicts=True)

    def _begin_pass(self) -> Pass:
        batches = Pass(self._cursor, self._delivery)
        batches.begin()
        return batches


class _Sampler:
    def __init__(self, cursor: Cursor) -> None:
        self._cursor = cursor

    def set_epoch(self, epoch: int) -> None:
        """Makes the next pass that epoch. If a pass is already in it, that one can go on."""
        cursor = self._cursor
        if cursor.current_pass is not None and epoch == cursor.epoch:
            cursor.repeat = True
        else:
            cursor.set_epoch(epoch)


class Adapted:
    """A loader as a framework needs it. Whatever a subclass does not define is the loader's."""

    def __init__(self, loader: Loader) -> None:
        self._loader = loader

    def __len__(self) -> int:
        return len(self._loader)

    def __bool__(self) -> bool:
        return True

    def __enter__(self) -> Adapted:
        return self

    def __exit__(self, *_: object) -> None:
        self._loader.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return self._loader.__reduce__()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)
