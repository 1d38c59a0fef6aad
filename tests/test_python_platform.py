"""What the Python package does on a system that is not Linux."""

import pytest

import cedar_engine as ce


@pytest.mark.parametrize("steps", [[], [lambda sample: sample]], ids=["plain", "callable"])
def test_a_system_without_memfd_is_refused(steps, engine, image_folder, monkeypatch):
    monkeypatch.delattr("os.memfd_create")
    with pytest.raises(ce.EngineError, match="needs Linux"):
        ce.image_folder(image_folder).map(ce.image.decode(), *steps).loader()
