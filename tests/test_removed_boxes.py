"""Labels stay with their boxes when some are removed, or the batch is refused."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from photos import png, samples

import cedar_engine as ce
from cedar_engine import image

pytestmark = pytest.mark.usefixtures("engine")

XYWH = {"dtype": "float32", "role": "boxes", "box_format": "xywh", "field": "objects.bbox"}


@pytest.fixture
def table(tmp_path):
    """A centre crop of 40 cuts off the first object."""
    objects = {"bbox": [[0.0, 0, 10, 10], [50.0, 30, 20, 20]], "kind": [1, 2]}
    row = {"image": png(np.zeros((80, 120, 3), "u1")), "objects": objects, "size": [80, 120]}
    pq.write_table(pa.Table.from_pylist([row]), tmp_path / "t.parquet")
    return ce.parquet(tmp_path / "t.parquet").map(image.decode())


def keep_last(sample):
    return {**sample, "objects.bbox": sample["objects.bbox"][1:]}


@pytest.mark.parametrize("remove", [image.sanitize_boxes(), keep_last])
def test_labels_with_no_role_are_refused(remove, table):
    cropped = table.cast(**XYWH).map(image.center_crop(40), remove)
    for pipeline in cropped, cropped.batch(1):
        with pytest.raises(ce.SampleError, match=r"objects.kind.*role: box_values"):
            samples(pipeline)
    assert len(samples(cropped.select(["image", "objects.bbox", "size"]))) == 1


def test_labels_with_their_role_follow(table):
    cast = table.cast(**XYWH).cast("int64", role="box_values", field="objects.kind")
    (sample,) = samples(cast.map(image.center_crop(40), image.sanitize_boxes()))
    assert sample["objects.kind"].tolist() == [2]


def test_boxes_that_cannot_be_corners_need_their_format(table):
    with pytest.raises(ce.SampleError, match="box_format: xywh"):
        samples(table.cast("float32", role="boxes", field="objects.bbox"))


def test_a_filter_sees_boxes_of_unknown_type_after_they_are_removed(table):
    unknown = table.cast(**XYWH).select(["image", "objects.bbox"]).map(lambda sample: sample)
    cropped = unknown.map(image.center_crop(40), image.sanitize_boxes())
    assert len(samples(cropped.filter(field="objects.bbox", max_length=1))) == 1


def test_a_size_for_each_box_is_no_size_of_the_image(tmp_path):
    objects = {"bbox": [[0.0, 0, 10, 10], [50.0, 30, 20, 20]], "size": [100, 400]}
    row = {"image": png(np.zeros((80, 120, 3), "u1")), "objects": objects, "size": [80, 120]}
    pq.write_table(pa.Table.from_pylist([row]), tmp_path / "t.parquet")
    decoded = ce.parquet(tmp_path / "t.parquet").map(image.decode()).cast(**XYWH)
    with pytest.raises(ce.SampleError, match=r"objects.size.*role: box_values"):
        samples(decoded.map(image.center_crop(40), image.sanitize_boxes()))
