"""Gets one whole reply from a real model, trying again while that can help."""

import logging
import random
import threading
import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import count, dropwhile

from django.utils.text import Truncator
from pydantic_ai.exceptions import ModelContextWindowExceededError
from pydantic_ai.messages import ModelMessage, ModelRequest, ModelResponse, TextPart

from apps.agents.calling.failures import EXPECTED, failure, fault_of
from apps.agents.calling.stream import Stream
from apps.agents.calling.types import Abandoned, Brief, Listener, Reply, Utterance
from apps.agents.choice import ModelChoice
from apps.agents.definitions import ModelSettings

logger = logging.getLogger(__name__)

FIRST_BACKOFF_SECONDS = 0.25
MAX_RETRY_AFTER_SECONDS = 120
DEFAULT_CONTEXT_TOKENS = 32_000
# On the low side for English, since other languages and code take more tokens.
CHARACTERS_PER_TOKEN = 3
SMALLEST_USEFUL_HISTORY = 200


def model_reply(
    choice: ModelChoice, brief: Brief, *, listener: Listener, abandoned: threading.Event
) -> Reply:
    deadline = time.monotonic() + brief.seconds
    room = _room(choice.settings) - len(brief.instructions) - len(brief.prompt)
    history = _latest(brief.history, room)
    attempts = count(1)
    while True:
        try:
            messages = _messages(brief.instructions, history, brief.prompt)
            return Stream(choice, messages, brief.schema).relay(listener, abandoned, deadline)
        except EXPECTED as error:
            if isinstance(error, ModelContextWindowExceededError) and history:
                history = _latest(history, sum(len(said.text) for said in history) // 2)
            else:
                pause = _pause_before_retry(error, next(attempts))
                if pause is None or time.monotonic() + pause > deadline:
                    raise failure(error, choice) from error
                logger.info("Trying again in %.1f s: %s", pause, failure(error, choice).cause)
                if abandoned.wait(pause):
                    raise Abandoned from error
            listener.restart()


def _pause_before_retry(error: Exception, attempt: int) -> float | None:
    """None when there is to be no further attempt."""
    asked_for = getattr(error, "retry_after", None) or 0
    if attempt >= fault_of(error).attempts or asked_for > MAX_RETRY_AFTER_SECONDS:
        return None
    backoff = FIRST_BACKOFF_SECONDS * 2 ** (attempt - 1) * random.uniform(0.75, 1)
    return float(max(asked_for, backoff))


def _room(settings: ModelSettings) -> int:
    """How many characters the model can be sent, leaving space for its reply."""
    context = settings.context_tokens or DEFAULT_CONTEXT_TOKENS
    reserved = min(settings.generation.max_output_tokens or context // 4, context // 2)
    return (context - reserved) * CHARACTERS_PER_TOKEN


def _latest(history: Sequence[Utterance], characters: int) -> list[Utterance]:
    kept: list[Utterance] = []
    room = characters
    for said in reversed(history):
        room -= len(said.text)
        if room < 0:
            break
        kept.append(said)
    # Many chat templates refuse a conversation that the model opens.
    whole = list(dropwhile(lambda said: said.speaker == "agent", reversed(kept)))
    if whole or characters < SMALLEST_USEFUL_HISTORY:
        return whole
    # "Make it shorter" means nothing without the turn before it, however long that was.
    mark = " [The rest was left out.]"
    return [
        replace(said, text=Truncator(said.text).chars(characters // 2, mark))
        for said in history[-2:]
    ]


def _messages(instructions: str, history: Sequence[Utterance], prompt: str) -> list[ModelMessage]:
    earlier: list[ModelMessage] = [
        ModelRequest.user_text_prompt(said.text)
        if said.speaker == "user"
        else ModelResponse(parts=[TextPart(said.text)])
        for said in history
    ]
    return [*earlier, ModelRequest.user_text_prompt(prompt, instructions=instructions)]
