"""Prints, as JSON, what torchvision does to a mask and boxes, for detection_test.go."""

import json

import torch
from torchvision import tv_tensors
from torchvision.transforms import v2

HEIGHT, WIDTH, DRAWS = 37, 52, 600
BOXES = [[0, 0, 52, 37], [3.5, 4.25, 20, 30], [30, 2, 50.5, 9], [22, 15, 29, 21]]


def padded_crop(mode: str) -> v2.RandomCrop:
    """A crop that has only one place to go."""
    return v2.RandomCrop((43, 56), [1, 2, 3, 4], padding_mode=mode)


FIXED = [
    ("resize", {"size": 20}, v2.Resize(20)),
    ("resize", {"size": [90, 31], "interpolation": "bicubic"}, v2.Resize((90, 31), 3)),
    ("resize", {"size": 30, "max_size": 33}, v2.Resize(30, max_size=33)),
    ("center_crop", {"size": [20, 23]}, v2.CenterCrop((20, 23))),
    ("center_crop", {"size": [42, 21]}, v2.CenterCrop((42, 21))),
    ("random_flip", {"p": 1}, v2.RandomHorizontalFlip(1)),
    ("random_flip", {"p": 1, "direction": "vertical"}, v2.RandomVerticalFlip(1)),
    ("sanitize_boxes", {"min_size": 7}, v2.SanitizeBoundingBoxes(7, labels_getter=None)),
    (
        "random_resized_crop",
        {"size": 16, "scale": [2, 2], "ratio": [1, 1]},
        v2.RandomResizedCrop(16, (2, 2), (1, 1)),
    ),
    *(
        (
            "random_crop",
            {"size": [43, 56], "padding": [1, 2, 3, 4], "padding_mode": mode},
            padded_crop(mode),
        )
        for mode in ("constant", "edge", "reflect", "symmetric")
    ),
]
RANDOM = [("random_zoom_out", v2.RandomZoomOut()), ("random_iou_crop", v2.RandomIoUCrop())]


def main() -> None:
    torch.manual_seed(0)
    image = tv_tensors.Image(torch.zeros(3, HEIGHT, WIDTH, dtype=torch.uint8))
    mask = tv_tensors.Mask(torch.arange(HEIGHT * WIDTH, dtype=torch.int32).reshape(HEIGHT, WIDTH))
    boxes = tv_tensors.BoundingBoxes(BOXES, format="XYXY", canvas_size=(HEIGHT, WIDTH))
    fixed, random = [], {}
    for name, params, transform in FIXED:
        # torchvision refuses to pad boxes in any other mode, though they would move the same way.
        if params.get("padding_mode", "constant") != "constant":
            moved_mask, moved_boxes = transform(mask), padded_crop("constant")(boxes)
        else:
            _, moved_mask, moved_boxes = transform(image, mask, boxes)
        results = {"mask": moved_mask.flatten().tolist(), "boxes": moved_boxes.flatten().tolist()}
        fixed.append({"name": name, "params": params, **results})
    for name, transform in RANDOM:
        draws = [transform(image, boxes) for _ in range(DRAWS)]
        table = torch.tensor([[*m.shape[1:], *b.flatten().tolist()] for m, b in draws])
        errors = table.std(0) / DRAWS**0.5
        random[name] = {"means": table.mean(0).tolist(), "errors": errors.tolist()}
    given = {"height": HEIGHT, "width": WIDTH, "boxes": boxes.flatten().tolist()}
    print(json.dumps({**given, "fixed": fixed, "random": random}))


main()
