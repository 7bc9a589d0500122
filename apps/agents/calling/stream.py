"""One streamed request: read on the background loop, handed to the calling thread in batches."""

import asyncio
import threading
import time
from collections import deque
from collections.abc import Sequence
from typing import Any

from pydantic_ai.direct import model_request_stream
from pydantic_ai.exceptions import ContentFilterError, ModelConnectionError
from pydantic_ai.messages import (
    ModelMessage,
    ModelResponse,
    PartDeltaEvent,
    PartStartEvent,
    TextPart,
    TextPartDelta,
)
from pydantic_ai.models import Model

from apps.agents.calling import clients
from apps.agents.calling.failures import EmptyReply, ReplyTooLong
from apps.agents.calling.types import Abandoned, Listener, Reply
from apps.agents.choice import ModelChoice
from apps.core.process import in_background
from apps.core.text import make_storable

# How long a silent model may keep us from noticing that the reply is no longer wanted.
PATIENCE_SECONDS = 0.4
MAX_REPLY_CHARACTERS = 400_000


class Stream:
    def __init__(
        self, choice: ModelChoice, messages: Sequence[ModelMessage], schema: dict[str, Any] | None
    ) -> None:
        self._schema = schema
        self._choice = choice
        self._messages = messages
        self._arrived: deque[str] = deque()
        self._wake = threading.Event()

    def relay(self, listener: Listener, abandoned: threading.Event, deadline: float) -> Reply:
        model = clients.model_at(self._choice.endpoint, self._choice.settings.model.name)
        reading = in_background(self._read(model))
        reading.add_done_callback(lambda _: self._wake.set())
        batches = []
        try:
            finished = False
            while not finished:
                self._wake.wait(PATIENCE_SECONDS)
                self._wake.clear()
                finished = reading.done()
                if abandoned.is_set():
                    raise Abandoned
                if batch := "".join(self._arrived.popleft() for _ in range(len(self._arrived))):
                    batches.append(make_storable(batch))
                    listener.write(batches[-1])
                if not finished and time.monotonic() > deadline:
                    raise TimeoutError("The reply was not finished within its time limit.")
            return self._reply("".join(batches), reading.result())
        finally:
            # Closes the connection, which is what makes the server stop generating.
            reading.cancel()

    async def _read(self, model: Model) -> ModelResponse:
        length, loop = 0, asyncio.get_running_loop()
        parameters = clients.request_parameters(model, self._choice.settings.output, self._schema)
        async with model_request_stream(
            model,
            self._messages,
            model_settings=clients.request_settings(self._choice),
            model_request_parameters=parameters,
        ) as response:
            async for event in response:
                match event:
                    case (
                        PartStartEvent(part=TextPart(content=text))
                        | PartDeltaEvent(delta=TextPartDelta(content_delta=text))
                    ) if text:
                        self._arrived.append(text)
                        # Once the loop pauses, which is when the whole batch has been read.
                        loop.call_soon(self._wake.set)
                        length += len(text)
                        if length > MAX_REPLY_CHARACTERS:
                            raise ReplyTooLong(f"More than {MAX_REPLY_CHARACTERS} characters.")
            return response.get()

    def _reply(self, text: str, response: ModelResponse) -> Reply:
        if response.finish_reason == "content_filter":
            raise ContentFilterError("The provider's content filter ended the reply.")
        if response.finish_reason is None and self._choice.endpoint.type == "anthropic":
            raise ModelConnectionError(self._choice.label, "The stream ended before the reply.")
        if not text.strip():
            raise EmptyReply(f"No text; the finish reason was {response.finish_reason}.")
        return Reply(
            text,
            self._choice.label,
            response.usage.input_tokens,
            response.usage.output_tokens,
            truncated=response.finish_reason == "length",
        )
