"""General solvers, each fed by the same Pyomo model."""
