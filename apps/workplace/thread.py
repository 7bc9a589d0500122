"""A conversation as the page shows it: turn by turn, with the reply in progress."""

from dataclasses import dataclass
from itertools import groupby
from typing import Any

from apps.entries.forms import as_text
from apps.work import drafts
from apps.work.models import Interaction, Message, MessageRole
from apps.workspaces.models import Membership

TURNS_PER_PAGE = 20


@dataclass(frozen=True)
class Turn:
    number: int
    request: Message
    outcomes: list[Message]


def turns_between(interaction: Interaction, first: int, last: int) -> list[Turn]:
    messages = interaction.messages.filter(
        turn__range=(first, last),
        # What was written since `interaction` was read would contradict its status.
        sequence__lte=interaction.message_count,
    ).order_by("turn", "sequence")
    turns = []
    for number, said in groupby(messages, lambda message: message.turn):
        request, *outcomes = said
        retrying = interaction.is_processing and number == interaction.current_turn
        # A note that there was no reply is moot once the turn has been tried again.
        standing = None if retrying or not outcomes else outcomes[-1]
        shown = [said for said in outcomes if said.role == MessageRole.AGENT or said is standing]
        turns.append(Turn(number, request, shown))
    return turns


def page_before(interaction: Interaction, before: int) -> dict[str, Any]:
    before = min(before, interaction.turn_count + 1)
    first = max(1, before - TURNS_PER_PAGE)
    return {
        "settled": turns_between(interaction, first, before - 1),
        "first_turn": first,
        "details": _details(interaction),
    }


def latest_page(member: Membership, interaction: Interaction) -> dict[str, Any]:
    return page_from(member, interaction, max(1, interaction.current_turn - TURNS_PER_PAGE + 1))


def page_from(member: Membership, interaction: Interaction, first: int) -> dict[str, Any]:
    """Splits the turns into those that are settled and the tail, which may still change."""
    first = min(first, interaction.turn_count + 1)
    latest = interaction.latest_execution()
    is_starter = interaction.starter_id == member.user_id
    retryable = not interaction.is_processing and latest.may_be_retried
    tail_start = max(
        first, interaction.current_turn + (not (interaction.is_processing or retryable))
    )
    turns = turns_between(interaction, first, interaction.turn_count)
    # Deltas go to the starter alone, so for a colleague a draft would stand still.
    draft = drafts.read(latest.reply_id) if is_starter and interaction.is_processing else ""
    return {
        "first_turn": first,
        "settled": [turn for turn in turns if turn.number < tail_start],
        "tail": [turn for turn in turns if turn.number >= tail_start],
        "tail_start": tail_start,
        "details": _details(interaction),
        "reply_id": latest.reply_id,
        "draft": draft,
        "draft_gap": draft[len(draft.rstrip()) :],
        "may_stop": is_starter and interaction.is_processing,
        "may_retry": is_starter and retryable and member.may_run_work,
        "cause": latest.run.error_cause if member.is_operator else "",
    }


def _details(interaction: Interaction) -> list[tuple[str, str]]:
    """The labelled fields that were sent beside the first message."""
    details = []
    for field in interaction.entry_version.spec.presentation.fields:
        value = interaction.field_values.get(field.name)
        if field.role != "primaryInput" and value is not False and as_text(value):
            labels = {option.value: option.label for option in field.options}
            chosen = value if isinstance(value, list) else [value]
            words = ["✓" if item is True else labels.get(item) or item for item in chosen]
            details.append((field.label or field.name, as_text(words)))
    return details
