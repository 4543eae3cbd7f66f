"""Learned on/off policies for `dvfs`, their forecasters, and their Gymnasium environment."""
