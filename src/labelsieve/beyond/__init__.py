"""Noise beyond labels: in features, rankings, domains, similarities, graphs and demonstrations."""
