"""Writes the seeds of the fuzz tests, which have a column of each layout."""

import decimal
from pathlib import Path

import numpy as np
import pyarrow as pa

table = pa.table(
    {
        "a": [[{"b": True, "c": "x"}], None, [None]],
        "d": pa.array(["x", None, "x"]).dictionary_encode(),
        "e": pa.array(["longer than twelve", None, ""], pa.string_view()),
        "f": pa.array([[1], None, []], pa.list_view(pa.int8())),
        "g": pa.RunEndEncodedArray.from_arrays([2, 3], [decimal.Decimal("1.5"), None]),
        "h": pa.FixedShapeTensorArray.from_numpy_ndarray(np.ones((3, 1, 2), np.float32)),
        "i": pa.array([[(b"k", None)], [], None], pa.map_(pa.binary(1), pa.null())),
    }
)
for name, new, codec in [
    ("plain.arrows", pa.ipc.new_stream, None),
    ("zstd.arrows", pa.ipc.new_stream, "zstd"),
    ("lz4.arrow", pa.ipc.new_file, "lz4"),
]:
    options = pa.ipc.IpcWriteOptions(compression=codec)
    with new(str(Path(__file__).with_name(name)), table.schema, options=options) as writer:
        writer.write_table(table)
