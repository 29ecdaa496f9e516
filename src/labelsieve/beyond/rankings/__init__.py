"""One order of all items, from many people's rankings of a few."""
