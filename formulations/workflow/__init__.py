"""Oracles for workflows on a fat tree."""
