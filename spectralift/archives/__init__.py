"""Time series in xarray, reconstructed at once or lazily on Dask."""
