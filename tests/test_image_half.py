"""Half precision equals the float32 pipeline's result, rounded once by torch."""

import marked
import numpy as np
import pytest
import torch

import cedar_engine as ce
from cedar_engine import image

pytestmark = pytest.mark.usefixtures("engine")
NORMALIZE = image.normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])

ENDINGS = {
    "alone": lambda p: p.batch(7),
    "planes": lambda p: p.map(NORMALIZE, image.channels_first()).batch(7),
    "resized": lambda p: p.map(image.resize(9), NORMALIZE, image.random_flip()).batch(7),
    "grey": lambda p: p.map(image.grayscale(), image.channels_first()).batch(7),
    "selected": lambda p: p.select(["image"]).map(NORMALIZE, image.random_erasing()).batch(7),
    "branch": lambda p: p.map(NORMALIZE, ce.random_apply([image.gaussian_blur(3)])).batch(7),
    "batched": lambda p: p.batch(7).map(NORMALIZE, image.channels_first()),
    "mixed": lambda p: (
        p.map(NORMALIZE)
        .batch(7)
        .map(ce.random_choice([image.mixup(num_classes=3), image.cutmix(num_classes=3)]))
    ),
}


def start(folder, dtype):
    crop = image.random_resized_crop((90, 67))
    return ce.image_folder(folder).map(image.decode(), crop, image.to_float(dtype))


def images(pipeline, **options):
    with pipeline.loader(format="torch", **options) as loader:
        return torch.cat([batch["image"] for batch in loader])


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_chain_is_rounded_once(image_folder, ending):
    exact = images(ENDINGS[ending](start(image_folder, "float32")))
    for dtype in ("bfloat16", "float16"):
        got = images(ENDINGS[ending](start(image_folder, dtype)))
        assert got.dtype == getattr(torch, dtype) and torch.equal(got, exact.to(got.dtype))


def test_every_plan_and_the_files_have_the_same_values(run_pipeline, image_folder):
    def values(dtype, *flags):
        chain = ["image.decode", {"image.resize": {"size": [20, 30]}}]
        chain += [
            {"image.to_float": {"dtype": dtype}},
            {"image.normalize": {"mean": 0.4, "std": 0.3}},
        ]
        chain += [{"batch": {"size": 7}}]
        document = {"source": {"image_folder": {"path": image_folder}}, "steps": chain}
        return torch.from_numpy(run_pipeline(document, *flags).column("image"))

    want = values("float32").bfloat16().float()
    assert torch.equal(values("bfloat16"), want)
    assert torch.equal(values("bfloat16", "--optimize", "none"), want)


def test_numpy_and_jax_get_bfloat16(image_folder):
    pipeline = start(image_folder, "bfloat16").batch(21)
    want = images(pipeline).float().numpy()
    for format in ("numpy", "jax"):
        with pipeline.loader(format=format) as loader:
            (batch,) = loader
            assert batch["image"].dtype.name == "bfloat16"
            assert np.array_equal(np.asarray(batch["image"]).astype(np.float32), want)


def test_other_steps_get_the_rounded_image(image_folder):
    def doubled(pixels):
        return torch.tensor(pixels.astype(np.float32)).bfloat16() * (pixels.dtype.itemsize)

    pipeline = start(image_folder, "bfloat16")
    want = images(pipeline.batch(7))
    assert torch.equal(images(pipeline.cast("float32", field="image").batch(7)), want.float())
    got = images(pipeline.map(ce.step(doubled, field="image")).batch(7), workers=0)
    assert got.dtype == torch.bfloat16 and torch.equal(got, want * 2)


def test_an_image_step_after_the_chain_is_refused(image_folder):
    pipeline = start(image_folder, "float16").map(ce.views([NORMALIZE], count=2))
    with pytest.raises(ce.PipelineError, match="to a to_float after this step"):
        images(pipeline)


def test_boxes_are_sanitized_after_to_float(tmp_path):
    pipeline = marked.coco(tmp_path).map(image.to_float("bfloat16"), image.sanitize_boxes())
    for sample in marked.read(pipeline):
        assert sample["image"].dtype.name == "bfloat16"
        assert marked.check(sample | {"image": sample["image"].astype(np.float32) * 255}) == 3
