"""Job execution: the result cache, the process pool and Dask."""
