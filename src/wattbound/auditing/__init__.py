"""What switching idle nodes off would have saved on a real cluster, from its own log; see docs/operators.md."""
