"""Learning from weaker labels than classes: positives alone, complements, or unlabelled sets."""
