"""Exact models, solver back ends, scalable bounds and offline search."""
