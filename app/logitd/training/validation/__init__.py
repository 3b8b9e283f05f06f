"""Fits that are tested on rows which they have not seen: folds, tuning and the bootstrap."""
