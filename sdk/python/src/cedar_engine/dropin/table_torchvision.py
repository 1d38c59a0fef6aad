"""The known transforms of torchvision, v1 and v2, as steps with the same distributions."""

from __future__ import annotations

from typing import Any

from .chain import Chain, Row, Unsupported, type_name


def _is_v2(transform: Any) -> bool:
    return type_name(transform).startswith("v2.")


def _resampling(t: Any, chain: Chain) -> dict[str, Any]:
    aliased = not chain.pillow and not t.antialias  # Pillow always antialiases.
    return {
        "interpolation": chain.resize_filter(t.interpolation),
        "antialias": False if aliased else None,
    }


def _warping(t: Any, chain: Chain) -> dict[str, Any]:
    return {"interpolation": chain.warp_filter(t.interpolation), "fill": chain.fill(t.fill)}


def _border(t: Any, chain: Chain) -> dict[str, Any]:
    sides = [t.padding] if isinstance(t.padding, int) else t.padding
    if sides is not None and min(sides) < 0:
        raise Unsupported("its padding is negative")
    return {"padding": sides, "fill": chain.fill(t.fill), "padding_mode": t.padding_mode}


def _resize(t: Any, chain: Chain) -> None:
    if t.size is None:
        raise Unsupported("it has a max_size and no size")
    chain.add_either("resize", size=t.size, max_size=t.max_size, **_resampling(t, chain))


def _random_resized_crop(t: Any, chain: Chain) -> None:
    box = {"size": t.size, "scale": t.scale, "ratio": t.ratio}
    chain.add_either("random_resized_crop", **box, **_resampling(t, chain))


def _random_crop(t: Any, chain: Chain) -> None:
    border = _border(t, chain)
    if _is_v2(t) and t.padding is not None:
        left, right, top, bottom = t.padding
        border["padding"] = [left, top, right, bottom]
    chain.add("random_crop", size=t.size, pad_if_needed=t.pad_if_needed, **border)


def _rotation(t: Any, chain: Chain) -> None:
    turn = {"degrees": t.degrees, "expand": bool(t.expand), "center": t.center}
    chain.add_either("random_rotation", **turn, **_warping(t, chain))


def _affine(t: Any, chain: Chain) -> None:
    ranges = {name: getattr(t, name) for name in ("degrees", "translate", "scale", "shear")}
    chain.add_either("random_affine", **ranges, center=t.center, **_warping(t, chain))


def _grayscale(t: Any, chain: Chain) -> None:
    chain.add("grayscale", num_output_channels=t.num_output_channels)
    chain.channels = t.num_output_channels


def _rgb(t: Any, chain: Chain) -> None:
    if chain.channels == 1:
        chain.add("grayscale", num_output_channels=3)
    chain.channels = 3


def _auto_augment(t: Any, chain: Chain) -> None:
    tabled = "_policies" if _is_v2(t) else "policies"
    if getattr(t, tabled) != t._get_policies(t.policy):
        raise Unsupported("its policies were changed")
    chain.add_either("auto_augment", policy=t.policy, **_warping(t, chain))


def _augmix(t: Any, chain: Chain) -> None:
    names = ("severity", "mixture_width", "chain_depth", "alpha", "all_ops")
    chain.add("augmix", **{name: getattr(t, name) for name in names}, **_warping(t, chain))


def _erasing(t: Any, chain: Chain) -> None:
    if not _is_v2(t):
        chain.need_tensor()
    random = t.value is None or isinstance(t.value, str)
    if random and not chain.floats:
        raise Unsupported("it puts random values in an image of bytes")
    value = "random" if random else chain.fill(t.value)
    chain.add("random_erasing", p=t.p, scale=t.scale, ratio=t.ratio, value=value)


def to_tensor(t: Any, chain: Chain) -> None:
    """The row of ``ToTensor``, which follows torch's default type."""
    import torch

    if _is_v2(t) and not chain.pillow:
        return
    chain.need_pillow()
    if torch.get_default_dtype() != torch.float32:
        raise Unsupported("torch's default dtype is not float32")
    chain.to_float()
    chain.output = "tensor"


def _pil_to_tensor(t: Any, chain: Chain) -> None:
    if not _is_v2(t):
        chain.need_pillow()
    if chain.pillow:
        chain.output = "tensor"


def _to_image(t: Any, chain: Chain) -> None:
    chain.output = "tv_image"


def _to_pure_tensor(t: Any, chain: Chain) -> None:
    if chain.output == "tv_image":
        chain.output = "tensor"


def _to_dtype(t: Any, chain: Chain) -> None:
    if _is_v2(t) and chain.pillow:
        return
    chain.need_tensor()
    if str(t.dtype) == "torch.uint8" and not chain.floats:
        return
    if str(t.dtype) != "torch.float32":
        raise Unsupported(f"it converts to {t.dtype}, and the engine to float32")
    if not chain.floats and not getattr(t, "scale", True):
        raise Unsupported("it converts without scaling")
    chain.to_float()


def _normalize(t: Any, chain: Chain) -> None:
    if not chain.floats:
        raise Unsupported("it needs a float tensor")
    mean, std = chain.per_channel(t.mean, "mean"), chain.per_channel(t.std, "std")
    chain.add("normalize", mean=mean, std=std)


def _preset(t: Any, chain: Chain) -> None:
    """The row of what ``weights.transforms()`` returns for a classifier."""
    chain.add_either("resize", size=t.resize_size, **_resampling(t, chain))
    chain.add("center_crop", size=t.crop_size)
    chain.to_float()
    chain.output = "tensor"
    _normalize(t, chain)


def _same(op: str, *names: str, either: bool = False, warps: bool = False, **fixed: Any) -> Row:
    """Makes the row of a transform whose attributes ``names`` are the parameters of ``op``."""

    def row(t: Any, chain: Chain) -> None:
        params = {name: getattr(t, name) for name in names} | fixed
        if warps:
            params |= _warping(t, chain)
        (chain.add_either if either or warps else chain.add)(op, **params)

    return row


_BOTH: dict[str, Row] = {
    "Resize": _resize,
    "CenterCrop": _same("center_crop", "size"),
    "Pad": lambda t, chain: chain.add("pad", **_border(t, chain)),
    "RandomCrop": _random_crop,
    "RandomResizedCrop": _random_resized_crop,
    "RandomHorizontalFlip": _same("random_flip", "p"),
    "RandomVerticalFlip": _same("random_flip", "p", direction="vertical"),
    "RandomRotation": _rotation,
    "RandomAffine": _affine,
    "RandomPerspective": _same("random_perspective", "distortion_scale", "p", warps=True),
    "ColorJitter": _same(
        "color_jitter", "brightness", "contrast", "saturation", "hue", either=True
    ),
    "Grayscale": _grayscale,
    "RandomGrayscale": _same("random_grayscale", "p", either=True),
    "GaussianBlur": _same("gaussian_blur", "kernel_size", "sigma"),
    "RandomInvert": _same("random_invert", "p"),
    "RandomPosterize": _same("random_posterize", "bits", "p"),
    "RandomSolarize": _same("random_solarize", "threshold", "p"),
    "RandomEqualize": _same("random_equalize", "p"),
    "RandomAutocontrast": _same("random_autocontrast", "p", either=True),
    "RandomAdjustSharpness": _same("random_adjust_sharpness", "sharpness_factor", "p", either=True),
    "AutoAugment": _auto_augment,
    "RandAugment": _same("rand_augment", "num_ops", "magnitude", "num_magnitude_bins", warps=True),
    "TrivialAugmentWide": _same("trivial_augment_wide", "num_magnitude_bins", warps=True),
    "AugMix": _augmix,
    "RandomErasing": _erasing,
    "ToTensor": to_tensor,
    "PILToTensor": _pil_to_tensor,
    "ConvertImageDtype": _to_dtype,
    "Normalize": _normalize,
}

ROWS: dict[str, Row] = {
    **{f"{version}.{name}": row for version in ("v1", "v2") for name, row in _BOTH.items()},
    "v1.ImageClassification": _preset,
    "v2.Identity": lambda t, chain: None,
    "v2.RGB": _rgb,
    "v2.ToDtype": _to_dtype,
    "v2.ToImage": _to_image,
    "v2.ToPureTensor": _to_pure_tensor,
}
