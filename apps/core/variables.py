import os


def variable(name: str) -> str:
    """An environment variable. Unset and blank mean the same."""
    return os.environ.get(name, "").strip()
