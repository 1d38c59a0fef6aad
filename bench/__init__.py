"""Benchmarks of cedar-engine against PyTorch's DataLoader. See docs/benchmarks.md."""
