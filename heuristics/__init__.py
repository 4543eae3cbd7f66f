"""Simulators and the papers' heuristics."""
