"""Kills an install's parts at random while people use it, and counts what went missing."""
