"""Offline solutions for `provisioning`."""
