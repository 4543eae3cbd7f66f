"""The dispatcher that the paper's four methods share."""
