"""The systems that the survey names beside its three branches."""
