"""Offline schedules for `batch`."""
