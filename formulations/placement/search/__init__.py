"""Offline solutions for `placement`."""
