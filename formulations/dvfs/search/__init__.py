"""Offline schedules for `dvfs`."""
