"""torch's DataLoader, which chooses for each pass how much of its work the engine does."""

from __future__ import annotations

import contextlib
import functools
import operator
import warnings
import weakref
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, TypeVar, cast

import torch.utils.data

from .. import _frameworks
from .._platform import why_no_engine
from ..errors import PipelineError
from . import whole_iterators
from .client import Client, Counts
from .deferred import Deferral
from .folders import NotWhole
from .report import Report
from .whole import Whole

_Sample_co = TypeVar("_Sample_co", covariant=True)
_loaders: weakref.WeakValueDictionary[int, DataLoader[Any]] = weakref.WeakValueDictionary()


class DataLoader(torch.utils.data.DataLoader[_Sample_co]):
    """``torch.utils.data.DataLoader``, with the same arguments, attributes and batches.

    Where it knows the dataset's transforms, the engine decodes and transforms the images.
    Otherwise it is torch's own loader.
    """

    _client: Client | None = None
    _deferral: Deferral | None = None

    if not TYPE_CHECKING:  # A type checker takes torch's signature, as Lightning does.

        @functools.wraps(torch.utils.data.DataLoader.__init__)
        def __init__(self, *args, **kwargs):
            super().__init__(*args, **kwargs)
            _loaders[id(self)] = self

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        _loaders[id(self)] = self

    @property
    def native(self) -> bool:
        """Whether any of the next pass's work runs in the engine."""
        return self._report().level != "none"

    def explain(self) -> str:
        """Returns what runs in the engine, what does not, and why."""
        return str(self._report())

    def _get_iterator(self) -> Any:
        if obstacle := why_no_engine():
            _say_once(f"the engine cannot run ({obstacle}), so this DataLoader is torch's own")
            return super()._get_iterator()
        with contextlib.suppress(NotWhole):
            return whole_iterators.iterator(self, *self._open_whole())
        deferral = self._find_deferral()
        return super()._get_iterator() if deferral is None else deferral.iterator(self)

    def _find_deferral(self) -> Deferral | None:
        deferral = vars(self)["_deferral"] = Deferral.of(self.dataset, self._deferral)
        return deferral

    def _open_whole(self) -> tuple[Whole, Client]:
        whole = Whole(self.dataset)
        client = self._client
        if client is None or not client.usable:
            client = vars(self)["_client"] = Client.start()  # Lightning would replay an assignment.
        try:
            client.prepare(whole.pipelines)
        except PipelineError as error:
            raise NotWhole(f"the engine does not take its transform ({error})") from None
        return whole, client

    def _report(self) -> Report:
        if obstacle := why_no_engine():
            return Report("none", [], [f"The engine cannot run: {obstacle}."])
        try:
            whole, client = self._open_whole()
        except NotWhole as reason:
            return Report.below_whole(self, self._find_deferral(), str(reason))
        counts = Counts(*map(operator.sub, client.counts(), client.probed))
        return Report.of_whole(self, whole, counts)


@functools.cache
def _say_once(message: str) -> None:
    warnings.warn(message, stacklevel=4)


def adopt(stock: Any) -> None:
    """Makes a drop-in of a loader that a framework has built with torch's own class."""
    if type(stock) is torch.utils.data.DataLoader:
        stock.__class__ = DataLoader
        _loaders[id(stock)] = cast("DataLoader[Any]", stock)


def adopt_if_rebuilt(stock: Any) -> None:
    """Adopts a loader that has a drop-in's dataset, and that one's sampler in any wrappers."""
    samplers = list(_with_wrapped(getattr(stock, "_index_sampler", None)))
    for origin in list(_loaders.values()):
        if origin.dataset is stock.dataset and any(origin._index_sampler is s for s in samplers):
            adopt(stock)
            return


def _with_wrapped(sampler: Any) -> Iterator[Any]:
    while sampler is not None:
        yield sampler
        sampler = getattr(sampler, "batch_sampler", None)


_frameworks.attach({"accelerate.data_loader": ".dropin.accelerate_adapter"})
