"""Out-of-sample probabilities → scores → a calibrated rate and ranking → flags."""
