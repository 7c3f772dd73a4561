"""Plan studies and check calibration, by fitting many simulated data sets."""
