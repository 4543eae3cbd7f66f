"""Lower bounds for `dispatch`; see docs/bounds/dispatch.md."""
