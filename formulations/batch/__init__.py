"""The oracles of `batch`."""
