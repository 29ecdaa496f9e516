"""A finished audit: its plain record, stored form, decisions, report and corrected copy."""
