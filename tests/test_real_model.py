"""Opt-in: set TEST_MODEL_URL and TEST_MODEL to an OpenAI-compatible server on this machine."""

import os

import pytest
from playwright.sync_api import expect

from apps.flows.models import RunStep
from tests.support.browser import send

pytestmark = pytest.mark.skipif("TEST_MODEL_URL" not in os.environ, reason="No TEST_MODEL_URL.")


def test_two_streamed_turns_in_the_browser(company, ann, open_page):
    entry = company.offer(
        {"type": "openai-compatible", "baseUrl": os.environ["TEST_MODEL_URL"]},
        {
            "model": {"name": os.environ["TEST_MODEL"]},
            "generation": {"temperature": 0, "maxOutputTokens": 120},
        },
    )
    page = open_page(f"/w/{company.name}/entries/default/{entry}", ann)
    replies = page.locator(".prose:not(#draft)")

    send(page, "My name is Marta. Give me five tips for running a meeting.")
    expect(page.locator("#draft")).to_contain_text(" ", timeout=60_000)
    part = page.locator("#draft").inner_text()
    expect(replies).to_have_count(1, timeout=60_000)
    assert len(replies.inner_text()) > len(part)

    send(page, "What is my name?")
    expect(replies).to_have_count(2, timeout=60_000)
    expect(replies.last).to_contain_text("Marta")
    steps = RunStep.objects.filter(run__execution__interaction__starter=ann.user)
    first, second = steps.order_by("pk")
    assert second.input_tokens > first.input_tokens + first.output_tokens / 2
