"""Reads documents, in a child process that has neither Django nor the server's secrets."""
