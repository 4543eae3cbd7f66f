"""Readers of logs, traces, tables and hardware files."""
