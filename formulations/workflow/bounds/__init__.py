"""Lower bounds for `workflow`; see docs/bounds/workflow.md."""
