from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

MAX_REPLY_SECONDS = 30 * 60


@dataclass(frozen=True)
class Utterance:
    speaker: Literal["user", "agent"]
    text: str


@dataclass(frozen=True)
class Picture:
    name: str
    media_type: str
    content: bytes


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    # A JSON Schema of its arguments.
    parameters: dict[str, Any]
    # Takes the arguments and the call's number, which is the same when a round is replayed.
    # It runs in the caller's thread. What it returns goes to the model, a fault included.
    call: Callable[[dict[str, Any], int], str | Picture]
    # One that is not shown to the model can still be replayed.
    is_offered: bool = True


class Journal(Protocol):
    """Keeps the turns in which a model called tools, so that none is asked for twice."""

    def rounds(self) -> list[str]: ...

    def add(self, number: int, response: str, input_tokens: int, output_tokens: int) -> None: ...


@dataclass(frozen=True)
class Brief:
    """What a model is asked."""

    instructions: str
    prompt: str
    history: Sequence[Utterance] = ()
    # The JSON Schema that the reply should follow.
    schema: dict[str, Any] | None = None
    seconds: float = MAX_REPLY_SECONDS
    # Passages that go before the prompt, the most useful first.
    material: Sequence[str] = ()
    pictures: Sequence[Picture] = ()
    tools: Sequence[Tool] = ()
    # Given where a tool may write. The tokens of its rounds are then no part of the `Reply`.
    journal: Journal | None = None


@dataclass(frozen=True)
class Reply:
    text: str
    model: str
    input_tokens: int = 0
    output_tokens: int = 0
    # The model reached its limit of output tokens before it had finished.
    truncated: bool = False


class Listener(Protocol):
    """Receives a reply as it is written."""

    def write(self, text: str) -> None:
        """May raise `Abandoned`."""

    def restart(self) -> None:
        """Forget the text so far: the reply begins again."""


class Unheard:
    """The listener for a reply that nobody watches."""

    def write(self, text: str) -> None:
        pass

    def restart(self) -> None:
        pass


class Abandoned(Exception):
    """The caller no longer wants the reply."""


class ModelFailure(Exception):
    """`message` is for the person who asked; `cause` is for an operator.

    `quote` is the server's own words. They may repeat the request, so they are as private as it is.
    """

    def __init__(
        self, code: str, message: str, cause: str, model: str = "", quote: str = ""
    ) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.cause = cause
        self.model = model
        self.quote = quote
