"""Oracles for `dispatch`, and for `two-stage`, which adds a cost for the VMs in each centre."""
