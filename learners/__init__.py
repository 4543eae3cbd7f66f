"""Learned methods and their training. These need the `learn` extra."""
