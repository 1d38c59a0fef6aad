"""The known transforms of timm, as steps with the same distributions."""

from __future__ import annotations

import math
import sys
from typing import Any

from .chain import Chain, Row, Unsupported, type_name
from .table_torchvision import to_tensor

_POLICIES = ("original", "originalr", "v0", "v0r", "3a")


def _interpolation(mode: Any, chain: Chain) -> str:
    if not isinstance(mode, (tuple, list)):
        return chain.resize_filter(mode)
    if sorted(map(chain.resize_filter, mode)) != ["bicubic", "bilinear"]:
        raise Unsupported("it draws from other interpolations than bilinear and bicubic")
    return "random"


def _random_resized_crop(t: Any, chain: Chain) -> None:
    box = {"size": t.size, "scale": t.scale, "ratio": t.ratio}
    interpolation = _interpolation(t.interpolation, chain)
    chain.add_either("random_resized_crop", **box, interpolation=interpolation)


def _resize_keep_ratio(t: Any, chain: Chain) -> None:
    params = {name: value for name, value in vars(t).items() if name.startswith("random_")}
    params["interpolation"] = _interpolation(t.interpolation, chain)
    chain.add_either("resize_keep_ratio", size=t.size, longest=t.longest, **params)


def _center_crop_or_pad(t: Any, chain: Chain) -> None:
    chain.add("center_crop", size=t.size, fill=chain.fill(t.fill), padding_mode=t.padding_mode)


def _library() -> Any:
    return sys.modules["timm.data.auto_augment"]


def _shared(ops: list[Any], chain: Chain, uniform: str | None) -> tuple[str, dict[str, Any]]:
    """Returns the end of the config, and the parameters, that all of the operations share.

    ``uniform`` is how this kind of config says that the deviation is infinite.
    """
    chain.need_pillow()
    if chain.channels != 3:
        raise Unsupported("it gets a grey image")
    library, first = _library(), ops[0]
    for op in ops:
        if (
            type_name(op) != "timm.AugmentOp"
            or op.aug_fn is not library.NAME_TO_OP.get(op.name)
            or op.aug_fn.__module__ != library.__name__
            or op.level_fn is not library.LEVEL_TO_ARG.get(op.name)
        ):
            raise Unsupported("one of its operations is not timm's own")
        _need_same(op, first, "hparams", "kwargs", "magnitude_std", "magnitude_max")
    if 100 < first.magnitude_std < math.inf:
        raise Unsupported("its magnitude_std is over 100")
    deviation = uniform if math.isinf(first.magnitude_std) else f"-mstd{first.magnitude_std:f}"
    if deviation is None:
        raise Unsupported("its magnitudes are uniform")
    return deviation, {
        "interpolation": _interpolation(first.kwargs["resample"], chain),
        "fill": chain.fill(first.kwargs["fillcolor"]),
        "translate_pct": first.hparams.get("translate_pct"),
        "translate_const": first.hparams.get("translate_const"),
    }


def _need_same(op: Any, other: Any, *names: str) -> None:
    for name in names:
        if getattr(op, name) != getattr(other, name):
            raise Unsupported(f"its operations differ in {name}")


def _magnitude(ops: list[Any]) -> str:
    """Returns the part of the config for operations that are all equally strong and likely."""
    for op in ops:
        _need_same(op, ops[0], "magnitude", "prob")
    magnitude, limit = ops[0].magnitude, ops[0].magnitude_max or 10
    if magnitude != int(magnitude) or limit != int(limit):
        raise Unsupported("its magnitude is not a whole number")
    return f"-m{int(magnitude)}"


def _rand_augment(t: Any, chain: Chain) -> None:
    ops = list(t.ops)
    deviation, params = _shared(ops, chain, uniform="-mstd101")
    limit = int(ops[0].magnitude_max or 10)
    config = f"rand{_magnitude(ops)}-n{t.num_layers}-p{ops[0].prob:f}{deviation}-mmax{limit}"
    names = [op.name for op in ops]
    chain.add("timm_augment", config=config, operations=names, weights=t.choice_weights, **params)


def _auto_augment(t: Any, chain: Chain) -> None:
    def outline(policy: Any) -> list[list[tuple[str, float, float]]]:
        return [[(op.name, op.prob, op.magnitude) for op in pair] for pair in policy]

    ops = [op for pair in t.policy for op in pair]
    deviation, params = _shared(ops, chain, uniform=None)
    for name in _POLICIES:
        named = outline(_library().auto_augment_policy(name))
        if outline(t.policy) == named and not ops[0].magnitude_max:
            chain.add("timm_augment", config=name + deviation, **params)
            return
    raise Unsupported("its policy is not one of timm's own")


def _augmix(t: Any, chain: Chain) -> None:
    ops = list(t.ops)
    deviation, params = _shared(ops, chain, uniform="")
    if t.blended or ops[0].prob < 1 or ops[0].magnitude_max:
        raise Unsupported("the engine has only its plain form")
    depth = f"-d{t.depth}" if t.depth > 0 else ""
    config = f"augmix{_magnitude(ops)}-w{t.width}{depth}-a{t.alpha:f}{deviation}"
    chain.add("timm_augment", config=config, operations=[op.name for op in ops], **params)


def _erasing(t: Any, chain: Chain) -> None:
    if not chain.floats or str(t.device) != "cpu":
        raise Unsupported("it does not work on a float tensor on the CPU")
    chain.add(
        "random_erasing",
        p=t.probability,
        scale=[t.min_area, t.max_area],
        ratio=[math.exp(end) for end in t.log_aspect_ratio],
        value="random" if t.per_pixel else "random_color" if t.rand_color else None,
        count=[t.min_count, t.max_count],
    )


def _maybe_to_tensor(t: Any, chain: Chain) -> None:
    if chain.pillow:
        to_tensor(t, chain)


def _maybe_pil_to_tensor(t: Any, chain: Chain) -> None:
    if chain.pillow:
        chain.output = "tensor"


def _to_numpy(t: Any, chain: Chain) -> None:
    chain.need_pillow()
    chain.output = "numpy"


ROWS: dict[str, Row] = {
    "timm.RandomResizedCropAndInterpolation": _random_resized_crop,
    "timm.ResizeKeepRatio": _resize_keep_ratio,
    "timm.CenterCropOrPad": _center_crop_or_pad,
    "timm.RandAugment": _rand_augment,
    "timm.AutoAugment": _auto_augment,
    "timm.AugMixAugment": _augmix,
    "timm.RandomErasing": _erasing,
    "timm.MaybeToTensor": _maybe_to_tensor,
    "timm.MaybePILToTensor": _maybe_pil_to_tensor,
    "timm.ToNumpy": _to_numpy,
}
