"""File spaces, with their members and the Entries that may read them."""
