"""Rules that make TF1's meaning explicit, for eager and graph-mode programs alike."""
