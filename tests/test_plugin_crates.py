"""Ordinary Rust in a plugin: crates that draw, println!, dev builds, and what cannot work."""

import json
import logging
import re
import subprocess

import numpy as np
import pytest

import cedar_engine as ce

PRELUDE = "use cedar_plugin::prelude::*;\n"
SAMPLES = 24


class Project:
    """A new Rust project, and pipelines that name its folder."""

    def __init__(self, cli, folder):
        self.cli, self.folder = cli, folder / "ops"
        cli("plugin", "new", self.folder)
        self.rows = folder / "rows.jsonl"
        self.rows.write_text("".join(json.dumps({"label": n}) + "\n" for n in range(SAMPLES)))

    def add(self, *arguments):
        subprocess.run(["cargo", "add", "--quiet", *arguments], cwd=self.folder, check=True)

    def build(self, source, *flags, status=0):
        (self.folder / "src/lib.rs").write_text(PRELUDE + source)
        return self.cli("plugin", "build", self.folder, *flags, status=status).stderr

    def document(self, *steps):
        source = {"jsonl": {"path": self.rows}}
        return {"plugins": {"p": self.folder}, "source": source, "steps": list(steps)}


def assert_same_at_any_settings(run_pipeline, document):
    """Returns the labels of two epochs."""
    first = run_pipeline(document, "--epochs", 2, "--workers", 1)
    assert run_pipeline(document, "--epochs", 2, "--workers", 3).digest == first.digest
    plain = run_pipeline(document, "--epochs", 2, "--optimize", "none")
    assert plain.digest == first.digest
    return np.array([batch["label"] for batch in first.batches])


DEV = """
#[transform]
fn draw(label: &mut i64) {
    let mut bytes = [0; 8];
    getrandom::getrandom(&mut bytes).unwrap();
    *label = i64::from_le_bytes(bytes);
}

fn pick(values: &[i64], i: i64) -> i64 {
    values[i as usize] // inner
}

#[transform]
fn chatty(label: &mut i64) {
    println!("out {label}");
    eprintln!("err {label}");
    *label = pick(&[7; 5], dbg!(*label)); // outer
}

#[transform]
fn endless(label: &i64) -> bool {
    println!("last words");
    while std::hint::black_box(*label) >= 0 {}
    true
}

struct Kept(std::cell::Cell<i64>);

impl Setup for Kept {
    type Params = ();
    fn setup((): ()) -> Result<Self> {
        let mut seed = 0;
        draw(&mut seed);
        Ok(Kept(seed.into()))
    }
}

#[transform]
fn kept(label: &mut i64, generator: &Kept) {
    *label = generator.0.replace(generator.0.get().wrapping_mul(5) ^ 1);
}

#[transform]
fn timed(label: &mut i64) {
    *label = std::time::Instant::now().elapsed().as_secs() as i64;
}
"""

HASHED = """
#[transform]
fn order(label: &mut i64) {
    let set: std::collections::HashSet<i64> = (0..10).collect();
    println!("hashing {label}");
    *label = set.into_iter().fold(0, |digits, digit| digits * 10 + digit);
}
"""


@pytest.fixture(scope="module")
def dev(cli, tmp_path_factory):
    project = Project(cli, tmp_path_factory.mktemp("dev"))
    project.add("getrandom@0.2")
    project.messages = project.build(DEV, "--dev")
    return project


def test_getrandom_follows_the_sample(dev, run_pipeline):
    labels = assert_same_at_any_settings(run_pipeline, dev.document("p.draw"))
    assert len(set(labels)) == 2 * SAMPLES


def test_a_generator_from_set_up_is_refused(dev, run_pipeline):
    skipping = {"on_error": {"skip": {"max_fraction": 1}}}
    log = run_pipeline(dev.document("p.kept") | skipping, status=1).stderr
    assert "keeps a random generator" in log
    assert "rand::rng()" in log


def test_python_shows_what_is_printed(dev, capsys, caplog):
    pipeline = ce.jsonl(dev.rows).take(2).map(ce.plugin(dev.folder).chatty())
    line = "out 1 step=ops.chatty key=rows.jsonl:1"
    with pipeline.loader(epochs=1, optimize="none") as loader:
        list(loader)
    assert line in capsys.readouterr().err
    caplog.set_level(logging.INFO, "cedar_engine")
    with pipeline.loader(epochs=1, optimize="none") as loader:
        list(loader)
    assert line in caplog.text
    assert line not in capsys.readouterr().err


def test_a_fault_has_its_output_and_a_backtrace(dev, run_pipeline):
    log = run_pipeline(dev.document("p.chatty"), "--workers", 1, status=1).stderr
    for n in (2, 5):
        for text in (f"out {n}", f"err {n}", f"*label = {n}"):
            assert f"{text} step=p.chatty key=rows.jsonl:{n}\n" in log
    lines = (PRELUDE + DEV).splitlines()
    inner, outer = (n + 1 for n, line in enumerate(lines) if "// " in line)
    assert re.search(rf"in pick at \S+/lib.rs:{inner}\n +in chatty at \S+/lib.rs:{outer}\n", log)
    assert "_RN" not in log


def test_an_endless_loop_has_them_too(dev, run_pipeline):
    plugins = {"p": {"path": dev.folder, "limits": {"time": "200ms"}}}
    log = run_pipeline(dev.document("p.endless") | {"plugins": plugins}, status=1).stderr
    assert "last words step=p.endless" in log
    assert re.search(r"time limit exceeded.*\n +in endless at \S+/lib.rs:", log)


def test_the_clock_is_named_by_the_build_and_by_the_run(dev, run_pipeline):
    assert "the clock, in the plugin's own code" in dev.messages
    assert "threads, in" not in dev.messages
    assert "has no files, network" in run_pipeline(dev.document("p.timed"), status=1).stderr


def test_a_dev_build_is_neither_pushed_nor_locked(dev, cli, run_pipeline):
    refusal = cli("plugin", "push", dev.folder / "plugin.wasm", "acme/dev:1", status=2)
    assert "is a dev build" in refusal.stderr
    assert "is a dev build" in run_pipeline(dev.document("p.draw"), "--locked", status=2).stderr


def test_a_hash_set_has_one_order(dev, run_pipeline, request):
    """This module does not use getrandom, so many samples share a call."""
    source = dev.folder / "src/lib.rs"
    request.addfinalizer(lambda: source.write_text(PRELUDE + DEV))
    source.write_text(PRELUDE + HASHED)
    run = run_pipeline(dev.document("p.order", {"batch": {"size": SAMPLES}}))
    assert len(set(run.column("label"))) == 1
    assert "is a dev build" in run.stderr
    logged = re.findall(r"hashing (\d+) step=p.order key=rows.jsonl:(\d+)", run.stderr)
    assert len(logged) >= SAMPLES
    assert all(label == row for label, row in logged)


WIDE = """
cedar_plugin::forward_log!();

#[derive(Params)]
struct Nothing {}

struct Drawn(i64, i64);

impl Setup for Drawn {
    type Params = Nothing;
    fn setup(_: Nothing) -> Result<Self> {
        let _ = (rand8::random::<i64>(), rand9::random::<i64>(), fastrand::i64(..));
        Ok(Drawn(rand::random(), ahash::RandomState::new().hash_one(1) as i64))
    }
}

#[transform(output = "label")]
fn draw(label: &i64, drawn: &Drawn) -> Tensor<i64> {
    log::warn!("drawing for {label}");
    let numbers = vec![
        drawn.0,
        drawn.1,
        rand::random(),
        rand8::random(),
        rand9::random(),
        fastrand::i64(..),
        uuid::Uuid::new_v4().as_u64_pair().0 as i64,
    ];
    Tensor::from_vec(&[numbers.len()], numbers)
}
"""


@pytest.mark.slow
def test_popular_crates(cli, tmp_path, run_pipeline):
    project = Project(cli, tmp_path)
    project.add("rand", "ahash", "log", "fastrand", "uuid", "--features", "uuid/v4")
    project.add("rand@0.8", "--rename", "rand8")
    project.add("rand@0.9", "--rename", "rand9")
    assert "cannot work" not in project.build(WIDE)
    labels = assert_same_at_any_settings(run_pipeline, project.document("p.draw"))
    # Generators that set-up has used still give each sample its own numbers.
    assert [len(set(column)) for column in labels.T] == [1, 1] + [2 * SAMPLES] * 5
    log = run_pipeline(project.document("p.draw")).stderr
    assert "warning: drawing for 3 step=p.draw key=rows.jsonl:3" in log


SEEDED = """
use rand::{Rng as _, SeedableRng, rngs::StdRng};
use std::sync::{LazyLock, Mutex};

static KEPT: LazyLock<Mutex<StdRng>> = LazyLock::new(|| Mutex::new(StdRng::seed_from_u64(42)));

#[transform]
fn kept(label: &mut i64) {
    *label = KEPT.lock().unwrap().random();
}

#[transform]
fn seeded(label: &mut i64, rng: &mut Rng) {
    *label ^= StdRng::seed_from_u64(rng.next_u64()).random::<i64>();
}

#[transform]
fn halve(label: &mut i64) {
    *label /= 2;
}
"""


@pytest.mark.slow
def test_a_constant_seed_is_refused_without_getrandom(cli, tmp_path, run_pipeline):
    project = Project(cli, tmp_path)
    project.add("rand@0.9")
    project.build(SEEDED)
    assert b"__getrandom" not in (project.folder / "plugin.wasm").read_bytes()
    labels = assert_same_at_any_settings(run_pipeline, project.document("p.seeded", "p.halve"))
    assert len(set(labels)) == 2 * SAMPLES
    refused = run_pipeline(project.document("p.halve", "p.kept"), "--workers", 1, status=1)
    assert "the operator kept keeps a random generator" in refused.stderr


@pytest.mark.slow
def test_the_build_names_the_crate_that_cannot_work(cli, tmp_path, run_pipeline):
    project = Project(cli, tmp_path)
    (tmp_path / "helper/src").mkdir(parents=True)
    (tmp_path / "helper/Cargo.toml").write_text('[package]\nname = "helper"\nedition = "2024"\n')
    (tmp_path / "helper/src/lib.rs").touch()
    project.add("--path", "../helper")

    def build(body, status=0):
        helper = f"#[inline(never)] pub fn number() -> i64 {{ {body} }}"
        (tmp_path / "helper/src/lib.rs").write_text(helper)
        source = "#[transform] fn f(label: &mut i64) { *label = helper::number(); }"
        return project.build(source, status=status)

    files = 'std::fs::read("a").unwrap().len() as i64'
    assert "other programs, in the crate helper" in build(files)
    assert "reads files as assets" in run_pipeline(project.document("p.f"), status=1).stderr
    network = 'std::net::TcpListener::bind("127.0.0.1:0").unwrap().ttl().unwrap().into()'
    assert "other programs, in the crate helper" in build(network)
    assert "threads, in the crate helper" in build("std::thread::spawn(|| 1).join().unwrap()")
    assert "has no files, network" in run_pipeline(project.document("p.f"), status=1).stderr
    in_c = 'unsafe extern "C" { safe fn zlib_number() -> i64; } zlib_number()'
    assert "called in the crate helper" in build(in_c, status=1)
    script = '#[link(wasm_import_module = "__wbindgen_placeholder__")] ' + in_c
    assert "calls JavaScript" in build(script, status=1)

    # A dependency outside the folder makes the module stale too.
    assert "cannot work" not in build("1")
    (tmp_path / "helper/src/lib.rs").write_text("pub fn number() -> i64 { 2 }")
    assert run_pipeline(project.document("p.f")).batches[0]["label"] == 2

    project.add("socket2")
    message = build("1", status=1)
    assert "The crate socket2 does not build for wasm32" in message
    assert "└── ops-plugin" in message
    subprocess.run(["cargo", "remove", "socket2"], cwd=project.folder, check=True)
    project.add("bzip2-sys")
    assert "The crate bzip2-sys has C code" in build("1", status=1)
