"""The independent verifier; see docs/checking.md."""
