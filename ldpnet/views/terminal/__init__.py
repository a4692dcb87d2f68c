"""The interactive view of `run`, `watch` and `replay`."""
