"""The files of field and laboratory spectrometers, and of spectral libraries."""
