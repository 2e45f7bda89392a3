"""What reflectance spectra look like before any example is seen. It is built from installed libraries."""
