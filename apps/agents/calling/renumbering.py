"""Some servers stream a turn's tool calls under one index, or none, which would merge them."""

from collections.abc import AsyncIterator

from openai.types.chat import ChatCompletionChunk
from pydantic_ai.models.ollama import OllamaModel
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIStreamedResponse


class _Renumbered(OpenAIStreamedResponse):
    async def validate_chunks(self) -> AsyncIterator[ChatCompletionChunk]:
        """A piece with a name and a new id begins a call. Others go on with their index's last."""
        latest: dict[int | None, tuple[int, str | None]] = {}
        count = 0
        async for chunk in super().validate_chunks():
            delta = chunk.choices[0].delta if chunk.choices else None
            for piece in (delta and delta.tool_calls) or ():
                known, is_named = latest.get(piece.index), piece.function and piece.function.name
                if known is None or (is_named and (not piece.id or piece.id != known[1])):
                    known = latest[piece.index] = (count, piece.id)
                    count += 1
                piece.index = known[0]
            yield chunk


class ChatModel(OpenAIChatModel):
    streamed_response_cls = _Renumbered


class OllamaChatModel(OllamaModel):
    streamed_response_cls = _Renumbered
