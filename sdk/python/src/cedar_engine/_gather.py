"""One checkpoint for all ranks."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ._ranks import process_group
from .errors import EngineError

if TYPE_CHECKING:
    from ._loader import Loader


def gather_state(
    loader: Loader, states: Sequence[Mapping[str, Any]] | None = None, *, group: Any = None
) -> dict[str, Any]:
    """Merges the states of all ranks into one that any of them, or another world size, can load.

    Every rank of the torch.distributed ``group`` must call it at the same step, and each gets the
    result. With ``even=False`` the steps may differ, and a rank may have ended its pass. Without
    torch.distributed, collect each rank's ``state_dict()`` and pass ``states``.
    """
    if states is None:
        if loader.world_size == 1:
            return loader.state_dict()
        distributed = process_group()
        if distributed is None:
            raise EngineError(
                "gather_state needs an initialized torch.distributed, or every rank's state_dict() "
                "in states="
            )
        states = [{}] * distributed.get_world_size(group)
        distributed.all_gather_object(states, loader.state_dict(), group=group)
    return loader._session.merge(states)
