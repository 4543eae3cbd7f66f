"""Lower bounds for `provisioning`; see docs/bounds/provisioning.md."""
