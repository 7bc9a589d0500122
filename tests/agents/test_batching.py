import asyncio
import json

import httpx2
from hypothesis import given, settings
from hypothesis import strategies as st

from apps.agents.calling.batching import join_text_events, read_in_batches


def chunk(delta, finish_reason=None):
    choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
    return b"data: " + json.dumps({"choices": [choice]}, ensure_ascii=False).encode()


OTHER_EVENTS = [
    chunk({"content": "a", "tool_calls": [{"index": 0}]}),
    chunk({"content": "a", "reasoning_content": "hm"}),
    chunk({"content": "end"}, "stop"),
    b": keep-alive",
    b"data: [DONE]",
    b"data: {broken",
    b'event: ping\ndata: {"choices": [{"delta": {"content": "x"}}]}',
]
events = st.lists(st.text(min_size=1, max_size=4) | st.sampled_from(OTHER_EVENTS), max_size=12)


def written(items):
    return b"".join(
        (chunk({"content": item}) if isinstance(item, str) else item) + b"\n\n" for item in items
    )


def meaning(stream):
    """The characters of the text, and every other event as it is."""
    said = []
    for event in stream.split(b"\n\n")[:-1]:
        if event in OTHER_EVENTS:
            said.append(event)
        else:
            said += json.loads(event.removeprefix(b"data: "))["choices"][0]["delta"]["content"]
    return said


@given(events, st.integers(1, 400))
def test_joining_keeps_the_meaning_wherever_the_stream_is_cut(items, size):
    stream, joined, whole = written(items), b"", True
    for start in range(0, len(stream), size):
        batch = stream[start : start + size]
        joined += join_text_events(batch, starts_whole=whole)
        whole = batch.endswith(b"\n\n")
    assert meaning(joined) == meaning(stream)


def test_neighbouring_text_becomes_one_event():
    assert join_text_events(written("abc"), starts_whole=True) == written(["abc"])


@settings(max_examples=15)
@given(events)
def test_what_arrived_before_a_broken_connection_is_delivered_and_then_the_error(items):
    class Breaking(httpx2.AsyncByteStream):
        async def __aiter__(self):
            for item in items:
                await asyncio.sleep(0)
                yield written([item])
            raise httpx2.ReadError("cut")

    async def read():
        headers = {"content-type": "text/event-stream"}
        response, received = httpx2.Response(200, headers=headers, stream=Breaking()), b""
        await read_in_batches(response)
        try:
            async for batch in response.stream:
                received += batch
        except httpx2.ReadError:
            return received
        raise AssertionError("The error was lost.")

    assert meaning(asyncio.run(read())) == meaning(written(items))
