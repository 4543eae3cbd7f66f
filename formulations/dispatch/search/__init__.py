"""Offline solutions for `dispatch`."""
