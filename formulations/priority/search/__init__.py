"""Offline solutions for `priority`."""
