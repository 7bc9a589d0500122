"""What can come of trying to call a tool."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Answer:
    value: Any
    is_error: bool = False


class Unreachable(Exception):
    """No call was sent. `last_words` is the end of what the program wrote to standard error."""

    def __init__(self, cause: str, last_words: str = "") -> None:
        super().__init__(cause)
        self.last_words = last_words


class NoAnswer(Exception):
    """A call was sent, and may or may not have had its effect."""
