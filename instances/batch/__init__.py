"""Instances of `batch`: a window of a job log or a synthetic load, on some hardware, under a tariff."""
