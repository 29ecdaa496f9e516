"""Bytes to columns and back, with a module for each format."""
