"""Oracles for VM placement."""
