"""Offline solutions for `workflow`."""
