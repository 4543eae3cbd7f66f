"""The online simulator for `provisioning`, and the paper's modes."""
