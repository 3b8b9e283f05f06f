"""Training wherever the rows fit: in memory, in scratch files, or on a Dask cluster."""
