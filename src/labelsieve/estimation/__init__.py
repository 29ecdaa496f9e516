"""Scores and answers → probabilities, a rate, flags and rows to ask about. It knows no task."""
