"""A number for each row, which is wrong if it is further than a tolerance from the truth."""
