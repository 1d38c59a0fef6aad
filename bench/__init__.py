"""Benchmarks of cedar-engine against PyTorch's DataLoader. See docs/benchmarks.md."""

from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
