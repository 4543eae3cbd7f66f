"""Generators and trace readers."""
