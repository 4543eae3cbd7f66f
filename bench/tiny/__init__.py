"""Per problem: `draw` makes a tiny instance and service limit, and `optimum` solves it by exhaustive search."""
