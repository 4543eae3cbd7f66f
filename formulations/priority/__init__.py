"""Oracles for prioritised tasks on unequal processors."""
