"""The Python frame codec and random stream, against the vectors that every SDK shares."""

import json
import random
from pathlib import Path

import numpy as np
import pytest

from cedar_engine.plugin_sdk import frame
from cedar_engine.plugin_sdk.plain import Int
from cedar_engine.plugin_sdk.rand import Rng

VECTORS = json.loads((Path(__file__).parents[1] / "sdk/testdata/vectors.json").read_text())
FRAMES = pytest.mark.parametrize("vector", VECTORS["frames"], ids=lambda vector: vector["name"])


def assert_value(got, want):
    data = bytes.fromhex(want.get("data", ""))
    if want.get("role") == "numbers":
        assert isinstance(got, list)
        assert got == np.frombuffer(data, want["dtype"]).reshape(want["shape"]).tolist()
    elif want["kind"] == "struct":
        names, members = want["items"][::2], want["items"][1::2]
        assert list(got) == [bytes.fromhex(name["data"]).decode() for name in names]
        for member, wanted in zip(got.values(), members, strict=True):
            assert_value(member.stored.type(member) if isinstance(member, Int) else member, wanted)
    elif want["kind"] == "tensor":
        array = np.asarray(got)
        assert (array.dtype.name, list(array.shape), array.tobytes()) == (
            want["dtype"],
            want["shape"],
            data,
        )
    elif want["kind"] == "list":
        for item, wanted in zip(got, want["items"], strict=True):
            assert_value(item, wanted)
    else:
        assert (
            got
            == {"null": None, "bytes": data, "string": data.decode(errors="replace")}[want["kind"]]
        )


@FRAMES
def test_frames_decode(vector):
    for entry, want in zip(
        frame.decode(bytes.fromhex(vector["frame"])), vector["samples"], strict=True
    ):
        assert entry[:3] == (want["key"], int(want["seed"]), want["origin"])
        assert list(entry.fields) == [field["name"] for field in want["fields"]]
        for field in want["fields"]:
            assert_value(entry.fields[field["name"]], field["value"])
            assert frame.ROLES[entry.roles.get(field["name"], 0)] == field["value"].get(
                "role", "none"
            )


@FRAMES
def test_frames_encode(vector):
    data = bytes.fromhex(vector["frame"])
    assert frame.encode(frame.decode(data)) == data


def test_arrays_are_writable_views():
    data = bytearray(
        frame.encode([frame.Entry("k", 0, 0, {"x": np.arange(6, dtype="u1").reshape(2, 3).T}, {})])
    )
    x = frame.decode(data)[0].fields["x"]
    assert x.tolist() == [[0, 3], [1, 4], [2, 5]]
    x[2, 1] = 9
    assert data[-1] == 9


@FRAMES
def test_damage_raises_only_frame_errors(vector):
    data, rng = bytes.fromhex(vector["frame"]), random.Random(0)
    with pytest.raises(frame.FrameError):
        frame.decode(data[:-1])
    for _ in range(300):
        damaged = bytearray(data)
        damaged[rng.randrange(len(data))] = rng.randrange(256)
        try:
            entries = frame.decode(damaged)
        except frame.FrameError:
            continue
        assert len(entries) == len(vector["samples"])


@pytest.mark.parametrize("vector", VECTORS["random"])
def test_random_stream(vector):
    bits, floats, integers = (Rng(int(vector["seed"]), int(vector["salt"])) for _ in range(3))
    assert [str(bits.next()) for _ in vector["next"]] == vector["next"]
    assert [floats.random() for _ in vector["float"]] == vector["float"]
    assert [integers.below(n) for n in vector["below_of"]] == vector["below"]


@pytest.mark.parametrize("vector", VECTORS["bad_frames"], ids=lambda vector: vector["name"])
def test_bad_frames_are_refused(vector):
    with pytest.raises(frame.FrameError):
        frame.decode(bytes.fromhex(vector["frame"]))
