"""Errors, seeds, progress, hardware, the hub and Ray: what every package may use."""
