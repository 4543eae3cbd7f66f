"""Per problem: the instance and solution types, the evaluator and the floor."""
