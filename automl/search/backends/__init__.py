"""Where trials run: threads, processes or a Dask cluster."""
