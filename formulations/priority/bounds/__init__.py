"""Lower bounds for `priority`; see docs/bounds/priority.md."""
