"""Studies: many instances, methods and seeds, run on a Dask cluster and stored cell by cell."""
