"""Any number of classes for each row, each of which may be missing or surplus."""
