"""Kiln's kernels inside other libraries. Each module has an `enable()`."""
