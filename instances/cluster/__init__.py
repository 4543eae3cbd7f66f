"""A job log and a site file as one cluster. `audit` and `generate batch` both start from it."""
