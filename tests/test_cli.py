"""What the command line does with signals, terminals and pictures. Its scripts test the rest."""

import contextlib
import json
import os
import pty
import signal
import subprocess
import time

import numpy as np
import pytest
from PIL import Image

import cedar_engine as ce
from cedar_engine import image


@pytest.fixture
def train(image_folder, tmp_path):
    pipeline = ce.image_folder(image_folder).shuffle()
    pipeline = pipeline.map(image.decode(), image.random_resized_crop(224), image.to_float())
    path = tmp_path / "train.yaml"
    path.write_text(pipeline.map(image.channels_first()).batch(4).to_yaml())
    return path


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=str)
def test_a_stopped_run_resumes_to_the_digest_of_an_unbroken_one(engine, cli, train, number):
    state = train.with_name("state.json")
    flags = ["--digest", "--json", "--checkpoint", state]
    # Only a killed run depends on the periodic saves.
    every = "0s" if number == signal.SIGKILL else "1h"
    out = train.with_name("out")
    command = [engine, "run", train, *flags, "--checkpoint-every", every, "--out", out]
    with subprocess.Popen([*command, "--epochs", "50"], stdout=subprocess.PIPE) as process:
        while process.poll() is None and not (out / "e000-b000002.npz").exists():
            time.sleep(0.005)
        process.send_signal(number)
        stdout, _ = process.communicate(timeout=60)
    epochs = len(list(out.iterdir())) // 6 + 2
    resumed = json.loads(cli("run", train, *flags, "--epochs", epochs).stdout)
    whole = json.loads(cli("run", train, "--digest", "--json", "--epochs", epochs).stdout)
    assert resumed["digest"] == whole["digest"]
    assert resumed["batches"] <= whole["batches"] - 2
    if number != signal.SIGKILL:
        assert process.returncode == 1
        assert json.loads(stdout)["batches"] + resumed["batches"] == whole["batches"]


def test_python_and_the_command_line_share_checkpoints(cli, train):
    state = train.with_name("state.json")
    cli("run", train, "--checkpoint", state, "--digest", "--max-batches", 2)
    with ce.load(train).loader() as loader:
        loader.load_state_dict(json.loads(state.read_text()))
        next(iter(loader))
        state.write_text(json.dumps(loader.state_dict()))
    assert json.loads(cli("run", train, "--checkpoint", state, "--json").stdout)["batches"] == 3


def test_a_terminal_gets_a_progress_bar_that_is_erased(engine, train):
    screen, terminal = pty.openpty()
    environment = {**os.environ, "TERM": "xterm"}
    stdout = subprocess.check_output([engine, "run", train], stderr=terminal, env=environment)
    os.close(terminal)
    shown = b""
    with contextlib.suppress(OSError), open(screen, "rb", buffering=0) as file:
        while chunk := file.read(4096):
            shown += chunk
    assert b"epoch 0 [####" in shown and b"] 1/6" in shown and shown.endswith(b"\r\x1b[K")
    assert stdout.startswith(b"21 samples in 6 batches")


def test_the_contact_sheet_shows_what_a_run_delivers(cli, run_pipeline, train):
    batch = run_pipeline(train, "--epochs", 2).batches[7]
    sheet = train.with_name("sheet.png")
    cli("preview", train, "--key", batch["key"][1], "--epoch", 1, "--out", sheet)
    pixels = np.asarray(Image.open(sheet).convert("RGB"))
    want = np.round(batch["image"][1].transpose(1, 2, 0) * 255)
    # The last three columns hold the crop as uint8, as float, and with its channels first.
    for right in (-10, -244, -478):
        assert np.array_equal(pixels[40:264, right - 224 : right], want)
