"""Plugins that take all the CPU that they can get, and never deliver a sample."""

import subprocess
from pathlib import Path

from bench import ROOT
from bench.dataset import STORE

FUNCTIONS, CODE = 3, 10  # Wasm's sections


def guest() -> Path:
    """Builds the module of bench/wasm, whose steps repeat their work as often as they are told."""
    folder, target = ROOT / "bench/wasm/guest", "wasm32-unknown-unknown"
    flags = ["--quiet", "--release", f"--target={target}", "--target-dir=target"]
    subprocess.run(["cargo", "build", *flags], cwd=folder, check=True)
    return next((folder / "target" / target / "release").glob("*.wasm"))


def slow_to_compile(module: Path, megabytes: int) -> Path:
    """Returns a valid module of about that size, in which each function has many unused copies."""
    data = module.read_bytes()
    sections, at = [], 8
    while at < len(data):
        size, start = _read_number(data, at + 1)
        sections.append((data[at], data[start : start + size]))
        at = start + size
    copies = megabytes * 10**6 // len(dict(sections)[CODE])
    grown = bytearray(data[:8])
    for kind, body in sections:
        if kind in (FUNCTIONS, CODE):
            count, start = _read_number(body, 0)
            body = _number(count * copies) + body[start:] * copies
        grown += bytes([kind]) + _number(len(body)) + body
    path = STORE / f"slow-to-compile-{megabytes}.wasm"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(grown)
    return path


def _read_number(data: bytes, at: int) -> tuple[int, int]:
    """Returns a LEB128 number, and where it ends."""
    end = next(i for i in range(at, len(data)) if data[i] < 0x80) + 1
    return sum((byte & 0x7F) << 7 * i for i, byte in enumerate(data[at:end])), end


def _number(n: int) -> bytes:
    return bytes([n]) if n < 0x80 else bytes([n & 0x7F | 0x80]) + _number(n >> 7)
