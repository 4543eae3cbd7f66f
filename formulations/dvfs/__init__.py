"""Oracles for frequency scaling and server on/off."""
