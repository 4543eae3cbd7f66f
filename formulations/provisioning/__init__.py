"""Oracles for how many web servers to keep on."""
