"""What the measures need of each product."""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Protocol

from playwright.sync_api import BrowserContext


class Client(Protocol):
    def turn(self) -> AsyncIterator[str]:
        """Begins a conversation, and yields its reply as the socket brings it, to the end."""


class Product(Protocol):
    name: str
    url: str
    # A virtual environment that holds it and nothing else.
    environment: Path
    new_conversation: str
    # Selectors: where to type, what to click, where the reply grows, and the sign that it ended.
    field: str
    button: str
    reply: str
    ending: str

    @property
    def pid(self) -> int: ...

    def start(self) -> None: ...

    def stop(self) -> None: ...

    def add_people(self, count: int) -> list[str]:
        """Their tokens."""

    def connect(self, token: str) -> AbstractAsyncContextManager[Client]: ...

    def sign_in(self, context: BrowserContext) -> None:
        """As the first of the people."""
