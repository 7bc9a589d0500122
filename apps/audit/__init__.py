"""The append-only record of who did what, through which door."""
