"""Lower bounds for `placement`; see docs/bounds/placement.md."""
