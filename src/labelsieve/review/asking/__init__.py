"""Putting rows to a language model, as a second annotator."""
