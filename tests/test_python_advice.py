"""What a user of PyTorch writes by habit gets an answer that says what to write instead."""

import inspect
import sys

import pytest

import cedar_engine as ce
from cedar_engine import image


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("random_vertical_flip", "direction vertical"),
        ("RandomHorizontalFlip", "use image.random_flip$"),
        ("ToTensor", "image.to_float and then image.channels_first"),
        ("RandomResizedCrop", r"did you mean image.random_resized_crop\?"),
        ("resze", r"did you mean image.resize\?"),
        ("elastic_transform", "from_torchvision"),
    ],
)
def test_a_name_from_torchvision(name, advice):
    with pytest.raises(AttributeError, match=advice):
        getattr(image, name)


def test_arguments_of_a_dataloader():
    pipeline = ce.image_folder("data")
    with pytest.raises(TypeError, match=r"(?s)\.batch\(size\).*workers=.*\.shuffle\(\)"):
        pipeline.loader(batch_size=4, shuffle=True, num_workers=2)
    with pytest.raises(ce.PipelineError, match=r"workers .* integer.*'4'"):
        pipeline.loader(workers="4")
    with pytest.raises(ce.PipelineError, match='"none"'):
        pipeline.loader(optimize=False)
    with pytest.raises(TypeError, match=r"pipeline.loader\(\)"):
        list(pipeline)
    assert "workers" in inspect.signature(pipeline.loader).parameters


@pytest.mark.parametrize("library", ["torch", "jax"])
def test_a_format_whose_library_is_not_installed(library, monkeypatch):
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(ModuleNotFoundError, match=f'pip install {library}.*format="numpy"'):
        ce.image_folder("data").loader(format=library)


def test_methods_of_tf_data():
    pipeline = ce.image_folder("data")
    with pytest.raises(AttributeError, match="prefetching is automatic"):
        pipeline.prefetch(2)
    assert not hasattr(pipeline, "other")


def test_mix_needs_a_list_of_sources():
    source = ce.image_folder("data")
    for arguments in [(source, source), (["data", "more"],)]:
        with pytest.raises(TypeError, match="a list of sources"):
            ce.mix(*arguments)


def test_members_of_a_dataloader(engine, image_folder):
    with ce.image_folder(image_folder).batch(4).loader() as loader:
        assert "waited for" not in str(loader.stats())
        assert len(iter(loader)) == len(list(loader))
        with pytest.raises(AttributeError, match=r"loader\.classes"):
            _ = loader.dataset
        with pytest.raises(AttributeError, match="has no attribute 'other'"):
            _ = loader.other
        with pytest.raises(ce.PipelineError, match=r"state_dict\(\) returns, not str"):
            loader.load_state_dict("state.json")


def test_a_transform_that_would_get_arrays_is_refused():
    from torchvision.transforms import v2

    pipeline, crops = ce.image_folder("data"), v2.FiveCrop(8)
    with pytest.raises(TypeError, match=r"FiveCrop.*ToImage"):
        pipeline.flat_map(crops, field="image")
    pipeline.flat_map(v2.Compose([v2.ToImage(), crops]), field="image")
