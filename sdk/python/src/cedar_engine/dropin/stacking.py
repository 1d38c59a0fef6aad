"""Runs a ``collate_fn`` on images that already lie side by side in shared memory."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils.data import default_collate
from torch.utils.data._utils import collate as torch_collate
from torchvision import tv_tensors

from .buffers import Buffer, Pool


class Stacker(TorchFunctionMode):
    """Stacks consecutive images of ``memory``, a tensor of the first bytes of ``buffer``."""

    def __init__(self, buffer: Buffer, memory: torch.Tensor, pool: Pool) -> None:
        super().__init__()
        self._buffer = buffer
        self._memory = memory
        self._pool = pool
        self._given: list[range] = []

    def collate(self, collate_fn: Callable[[Any], Any], items: Any) -> Any:
        functions = torch_collate.default_collate_fn_map
        stock = functions.get(torch.Tensor) is torch_collate.collate_tensor_fn
        if collate_fn is default_collate and stock:
            functions = {**functions, torch.Tensor: self._in_place}
            return torch_collate.collate(items, collate_fn_map=functions)
        with self:
            return collate_fn(items)

    def _in_place(self, images: Any, *, collate_fn_map: Any = None) -> Any:
        """Makes no copy: nothing but torch's own function has seen the items."""
        span = self._span(images)
        if span is None or any(span.start < g.stop and g.start < span.stop for g in self._given):
            return torch_collate.collate_tensor_fn(images, collate_fn_map=collate_fn_map)
        self._given.append(span)
        return _shaped(self._memory[span.start : span.stop], images)

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        """Gives a user's ``torch.stack`` memory that is already mapped, and already shared."""
        kwargs = kwargs or {}
        plain = func is torch.stack and args[1:] in ((), (0,)) and kwargs in ({}, {"dim": 0})
        span = self._span(args[0]) if plain and args else None
        loan = None if span is None else self._pool.lend(len(span))
        if span is None or loan is None:
            return func(*args, **kwargs)
        buffer, memory = loan
        buffer.bytes[: len(span)] = self._buffer.bytes[span.start : span.stop]
        return _shaped(memory, args[0])

    def _span(self, images: Any) -> range | None:
        """Returns the bytes that the images cover, if they are like rows of one tensor."""
        if not images or any(
            type(image) not in (torch.Tensor, tv_tensors.Image) for image in images
        ):
            return None
        with torch._C.DisableTorchFunctionSubclass():
            first = images[0]
            if first.layout != torch.strided or first.is_nested:
                return None
            address, size = first.data_ptr(), first.nbytes
            start = address - self._memory.data_ptr()
            span = range(start, start + size * len(images))
            if not span or span.start < 0 or span.stop > len(self._memory):
                return None
            like = first.shape, first.dtype, True, False
            for row, image in enumerate(images):
                alike = (
                    image.shape,
                    image.dtype,
                    image.is_contiguous(),
                    image.requires_grad,
                ) == like
                if not alike or image.data_ptr() != address + row * size:
                    return None
        return span


def _shaped(memory: torch.Tensor, images: Any) -> torch.Tensor:
    first = images[0]
    stacked = memory.view(first.dtype).view(len(images), *first.shape)
    kind = type(first[:0])  # torchvision has a setting for whether results keep its types.
    return stacked if kind is torch.Tensor else stacked.as_subclass(kind)
