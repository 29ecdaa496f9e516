"""One folder for each kind of label, holding all that is particular to it."""
