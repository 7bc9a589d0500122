"""Mirrors a run's changes in its conversation and its Task.

It all happens inside the transaction that changes the run, so they can never disagree.
"""
