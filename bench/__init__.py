"""Gap analysis and benchmarks."""
