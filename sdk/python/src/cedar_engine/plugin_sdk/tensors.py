"""Views torch's tensors as NumPy's arrays and back, which torch itself cannot do for bfloat16."""

from __future__ import annotations

from typing import Any

import numpy as np

from . import frame


def as_tensor(array: Any) -> Any:
    import torch

    if array.dtype.kind == "V" and array.dtype.name == "bfloat16":
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def as_array(tensor: Any) -> Any:
    import torch

    if tensor.dtype == torch.bfloat16:
        return tensor.detach().view(torch.int16).numpy(force=True).view(frame.bfloat16())
    return tensor.numpy(force=True)
