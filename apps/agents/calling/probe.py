"""Finds out what a provider serves and what one of its models can do."""

import asyncio
import time
from collections.abc import Coroutine
from dataclasses import dataclass
from typing import Any, TypeVar

from apps.agents.calling.answer import load_library
from apps.agents.calling.types import ModelFailure
from apps.agents.choice import STAND_IN, Endpoint, ModelChoice
from apps.agents.definitions import ModelName, ModelSettings
from apps.core.process import in_background, release_database
from apps.core.text import make_storable

Outcome = TypeVar("Outcome")
LISTING_SECONDS = 10
# A local server may have to load the model first.
REPLY_SECONDS = 90
MAX_MODELS = 1000
_TOOL = "report_ready"


@dataclass(frozen=True)
class Finding:
    ability: str
    works: bool
    detail: str


def choice_of(endpoint: Endpoint, model: str) -> ModelChoice:
    return ModelChoice(endpoint, ModelSettings(model=ModelName(name=model)))


def discover_models(endpoint: Endpoint) -> list[str]:
    """Raises `ModelFailure`."""
    if endpoint.type == STAND_IN:
        return ["stand-in"]
    choice = choice_of(endpoint, "any")
    return sorted(_wait_for(_list(choice), choice, LISTING_SECONDS))


def probe_model(choice: ModelChoice) -> list[Finding]:
    if choice.is_stand_in:
        return [Finding("Connection", True, "The stand-in needs none, and is no real model.")]
    try:
        seconds, pieces, _ = _wait_for(_ask(choice, "Count from 1 to 20."), choice, REPLY_SECONDS)
    except ModelFailure as error:
        return [Finding("Connection", False, f"{error.message} {error.cause} {error.quote}")]
    findings = [
        Finding("Connection", True, f"The reply began after {seconds:.1f} s."),
        Finding("Streaming", pieces > 0, "Text came as a stream." if pieces else "No text came."),
    ]
    try:
        asking = _ask(choice, f"Use the tool {_TOOL} now.", with_tool=True)
        called = _wait_for(asking, choice, REPLY_SECONDS)[2]
        detail = "It called the tool that it was offered." if called else "It ignored the tool."
    except ModelFailure as error:
        called, detail = False, f"{error.cause} {error.quote}"
    return [*findings, Finding("Tool calls", called, detail)]


def _wait_for(work: Coroutine[Any, Any, Outcome], choice: ModelChoice, seconds: int) -> Outcome:
    release_database()
    load_library(choice.endpoint.type)
    from apps.agents.calling.failures import failure

    try:
        return in_background(asyncio.wait_for(work, seconds)).result()
    except Exception as error:  # Each SDK has its own, and a wrong address can answer anything.
        raise failure(error, choice) from error


async def _list(choice: ModelChoice) -> set[str]:
    from apps.agents.calling.clients import model_at

    model: Any = model_at(choice.endpoint, choice.settings.model.name)
    names: list[str] = []
    async for listed in model.client.with_options(max_retries=0).models.list():
        names.append(make_storable(str(listed.id))[:200])
        if len(names) == MAX_MODELS:
            break
    return set(names)


async def _ask(
    choice: ModelChoice, prompt: str, with_tool: bool = False
) -> tuple[float, int, bool]:
    """The seconds to the first event, the pieces of text, and whether the tool was called."""
    from pydantic_ai.direct import model_request_stream
    from pydantic_ai.messages import ModelRequest
    from pydantic_ai.models import ModelRequestParameters
    from pydantic_ai.tools import ToolDefinition

    from apps.agents.calling import clients

    tools = [ToolDefinition(name=_TOOL, description="Says that you are ready.")] * with_tool
    started = time.monotonic()
    async with model_request_stream(
        clients.model_at(choice.endpoint, choice.settings.model.name),
        [ModelRequest.user_text_prompt(prompt)],
        model_settings=clients.request_settings(choice),
        model_request_parameters=ModelRequestParameters(function_tools=tools),
    ) as stream:
        arrivals = [time.monotonic() async for _ in stream]
        response = stream.get()
    called = any(call.tool_name == _TOOL for call in response.tool_calls)
    return min(arrivals, default=started) - started, len(arrivals) * bool(response.text), called
