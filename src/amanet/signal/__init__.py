"""Signal processing on NumPy arrays: filtering, resampling, alignment, CSP, spectra and windows."""
