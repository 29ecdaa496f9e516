"""Rewards and policies, from demonstrations of mixed quality."""
