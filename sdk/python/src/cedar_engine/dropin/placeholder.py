"""Tensors that have no values yet, and become ordinary ones when anything asks for those."""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._pytree import tree_map
from torchvision import tv_tensors

from .recipe import Change, Recipe, Recording, Stage, StandIn, active
from .tensor_calls import assignment

_CPU = torch.device("cpu")
_METADATA = frozenset(
    [getattr(torch.Tensor, name).__get__ for name in ("shape", "ndim", "dtype", "device")]
    + [getattr(torch.Tensor, name) for name in ("size", "dim", "numel", "is_floating_point")]
)


class Pending:
    """The state of a placeholder. It lives on in an item after the placeholder is gone."""

    def __init__(self, recipe: Recipe, placeholder: Placeholder, viewed: Pending | None) -> None:
        self.recipe = recipe
        self.real: torch.Tensor | None = None
        self._placeholder: weakref.ref[Placeholder] | None = weakref.ref(placeholder)
        # Tensors that would share memory are computed together, from the one that owns it.
        self._owner: Recipe = recipe if viewed is None else viewed._owner
        self._aliases: list[weakref.ref[Pending]] = [] if viewed is None else viewed._aliases
        self._aliases.append(weakref.ref(self))

    @property
    def reachable(self) -> bool:
        """Whether any code still holds the placeholder."""
        return self._placeholder is not None and self._placeholder() is not None

    def _others(self) -> list[Pending]:
        return [other for ref in self._aliases if (other := ref()) and other is not self]

    def change_in_place(self, stage: Stage) -> bool:
        """Records a call that writes to the tensor, unless another tensor would show that."""
        if self._others():
            return False
        self.recipe = self._owner = self.recipe.then(stage)
        return True

    def value(self) -> torch.Tensor:
        """Returns the tensor, computed the stock way."""
        if self.real is None:
            others = self._others()
            owner = self._owner if others else self.recipe
            memory = owner.compute()
            for pending in (self, *others):
                view = memory
                for stage in pending.recipe.stages[len(owner.stages) :]:
                    view = stage.replay(view)
                pending.real = view
        assert self.real is not None
        return self.real

    def settle(self) -> None:
        """Turns the placeholder itself into the tensor, and its aliases too."""
        for pending in (self, *self._others()):
            pending._swap()

    def _swap(self) -> None:
        """torch refuses while it is using the placeholder, which then goes on forwarding."""
        placeholder = None if self._placeholder is None else self._placeholder()
        if placeholder is None:
            return
        real = self.value()
        self._placeholder = None  # torch swaps no tensor that has a weak reference.
        with contextlib.suppress(RuntimeError), torch._C.DisableTorchFunctionSubclass():
            alias = real.as_subclass(type(real))
            vars(alias).update(item for item in vars(placeholder).items() if item[1] is not self)
            torch.utils.swap_tensors(placeholder, alias)  # type: ignore[no-untyped-call]
            self.real = placeholder
            return
        self._placeholder = weakref.ref(placeholder)


class _TensorStandIn(StandIn, torch._C._TensorMeta):
    pass


class Placeholder(torch.Tensor, metaclass=_TensorStandIn):
    """The result of a recorded call. It knows its shape and type, and has no memory."""

    stock: type = torch.Tensor
    _pending: Pending

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        """Serves ``type(x)(...)``."""
        return cls.stock(*args, **kwargs)

    @classmethod
    def __torch_function__(
        cls, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func in _METADATA and pending_of(args[0]) is not None:
            with torch._C.DisableTorchFunctionSubclass():
                return func(*args, **kwargs or {})
        args, kwargs = tree_map(_settled, (args, kwargs or {}))
        return func(*args, **kwargs)

    @classmethod
    def __torch_dispatch__(  # type: ignore[override]
        cls, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        """Serves what gets past ``__torch_function__``, such as a scripted module."""
        args, kwargs = tree_map(_value, (args, kwargs or {}))
        return func(*args, **kwargs)

    def __setitem__(self, index: Any, values: Any) -> None:
        """Records the assignment to a rectangle, which is how timm erases."""
        pending = pending_of(self)
        if pending is not None and active() is not None:
            change = assignment(pending.recipe.form, index, values)
            if change is not None:
                values = values.clone()
                if pending.change_in_place(Stage(change, _assign, (index, values))):
                    return
        _settled(self)[index] = values

    def as_subclass(self, cls: Any) -> Any:
        cls = cls.stock if isinstance(cls, StandIn) else cls
        pending, recording = pending_of(self), active()
        if pending is None or recording is None or cls is not torch.Tensor:
            return _settled(self).as_subclass(cls)
        change = Change(pending.recipe.form._replace(kind="tensor"), view=True)
        stage = Stage(change, torch.Tensor.as_subclass, (torch.Tensor,))
        return new_placeholder(pending.recipe.then(stage), recording, pending)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return _settled(self).__reduce_ex__(protocol)

    def __deepcopy__(self, memo: Any) -> Any:
        return _settled(self).__deepcopy__(memo)


class _ImagePlaceholder(Placeholder, tv_tensors.Image):  # type: ignore[misc]
    stock = tv_tensors.Image

    @classmethod
    def wrap(cls, tensor: torch.Tensor, like: Any, **kwargs: Any) -> Any:
        return tensor.as_subclass(cls.stock)


def new_placeholder(recipe: Recipe, recording: Recording, viewed: Pending | None) -> Placeholder:
    form = recipe.form
    cls = _ImagePlaceholder if form.kind == "tv_image" else Placeholder
    made: Placeholder = torch.Tensor._make_wrapper_subclass(
        cls, form.shape, dtype=form.dtype, device=_CPU
    )
    pending = vars(made)["_pending"] = Pending(recipe, made, viewed)
    recording.lazy.append(weakref.ref(pending))
    return made


def pending_of(value: object) -> Pending | None:
    """Returns the state of a placeholder that nothing has touched, or given an attribute."""
    if isinstance(value, Placeholder) and value._pending.real is None and len(vars(value)) == 1:
        return value._pending
    return None


def _assign(tensor: torch.Tensor, index: Any, values: torch.Tensor) -> torch.Tensor:
    tensor[index] = values
    return tensor


def _value(value: Any) -> Any:
    return value._pending.value() if isinstance(value, Placeholder) else value


def _settled(value: Any) -> Any:
    if not isinstance(value, Placeholder):
        return value
    pending = value._pending
    pending.settle()
    return pending.value()
