"""Workflow readers, and the generator that puts workflows on a cluster."""
