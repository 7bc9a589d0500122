"""A conversation as the page shows it: turn by turn, with the reply in progress."""

import uuid
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import groupby
from typing import Any

from django.utils import timezone

from apps.entries.definitions import FILE_TYPES
from apps.entries.forms import as_text
from apps.projects.models import Project
from apps.work import drafts
from apps.work.actions.conversations import follow_up_refusal
from apps.work.models import Interaction, Message, MessageRole, PendingAction, Task, TaskStatus
from apps.workplace.progress import Progress, words_for
from apps.workspaces.models import Membership

TURNS_PER_PAGE = 20


@dataclass(frozen=True)
class Item:
    """A message, repeat, answer, note, artifact, result, approval or activity in a turn."""

    kind: str
    at: datetime
    value: Any


@dataclass(frozen=True)
class Turn:
    number: int
    request: Message
    items: list[Item]


def turns_between(interaction: Interaction, first: int, last: int) -> list[Turn]:
    messages = interaction.messages.filter(
        turn__range=(first, last),
        # What was written since `interaction` was read would contradict its status.
        sequence__lte=interaction.message_count,
    ).select_related("question")
    from_task = defaultdict(list)
    if task := interaction.task_or_none:
        for number, item in _task_items(task, first, last):
            from_task[number].append(item)
    if interaction.had_approval:
        marked = interaction.executions.filter(trigger__turn__range=(first, last))
        for number, names in marked.exclude(approved_by=None).values_list(
            "trigger__turn", "approved_by"
        ):
            from_task[number].append(Item("approval", timezone.now(), names))
    turns = []
    for number, said in groupby(
        messages.order_by("turn", "sequence"), lambda message: message.turn
    ):
        request, *rest = said
        retrying = interaction.has_active_run and number == interaction.current_turn
        # A note that there was no reply is moot once the turn has been tried again.
        standing = None if retrying or not rest else rest[-1]
        items = [
            _item(said) for said in rest if said.role != MessageRole.SYSTEM or said is standing
        ]
        turns.append(
            Turn(
                number,
                request,
                sorted(_without_repeats(items) + from_task[number], key=lambda i: i.at),
            )
        )
    return turns


def _without_repeats(items: list[Item]) -> list[Item]:
    """A draft that was shown, and then became the result, is not written out again."""
    shown, kept = set(), []
    for item in items:
        said = item.value
        is_reply = item.kind == "message" and not (said.question or said.participant or said.ending)
        is_last = item is items[-1]
        kept.append(
            replace(item, kind="repeat") if is_reply and is_last and said.content in shown else item
        )
        if item.kind == "message":
            shown.add(said.question.description if said.question else said.content)
    return kept


def _item(message: Message) -> Item:
    kinds: dict[str, str] = {MessageRole.USER: "answer", MessageRole.SYSTEM: "note"}
    return Item(kinds.get(message.role, "message"), message.created_at, message)


def _task_items(task: Task, first: int, last: int) -> Iterator[tuple[int, Item]]:
    presentation = task.interaction.entry_version.spec.presentation
    within = {"turn__range": (first, last)}
    if task.artifact_count:
        for artifact in task.artifacts.filter(**within).select_related("file"):
            yield artifact.turn, Item("artifact", artifact.created_at, artifact)
    # The reply says the same as the result, so even when asked for, a result is only a link.
    if task.result_count and presentation.results.display == "visible":
        for result in task.results.filter(**within).defer("content"):
            yield result.turn, Item("result", result.created_at, result)
    if presentation.progress.visibility == "detailed":
        for activity in task.activities.filter(**within).order_by("sequence"):
            yield activity.turn, Item("activity", activity.created_at, words_for(activity))


def page_before(interaction: Interaction, before: int) -> dict[str, Any]:
    before = min(before, interaction.turn_count + 1)
    first = max(1, before - TURNS_PER_PAGE)
    return {
        "settled": turns_between(interaction, first, before - 1),
        "first_turn": first,
        "details": details_of(interaction),
    }


def latest_page(member: Membership, interaction: Interaction) -> dict[str, Any]:
    return page_from(member, interaction, max(1, interaction.current_turn - TURNS_PER_PAGE + 1))


def page_from(member: Membership, interaction: Interaction, first: int) -> dict[str, Any]:
    """Splits the turns into those that are settled and the tail, which may still change."""
    first = min(first, interaction.turn_count + 1)
    latest = interaction.latest_execution()
    is_starter = interaction.starter_id == member.user_id
    retryable = not interaction.has_active_run and latest.may_be_retried
    tail_start = max(
        first, interaction.current_turn + (not (interaction.has_active_run or retryable))
    )
    turns = turns_between(interaction, first, interaction.turn_count)
    # Deltas go to the starter alone, so for a colleague a draft would stand still.
    draft = drafts.read(latest.reply_id) if is_starter and interaction.is_processing else ""
    return {
        "first_turn": first,
        "settled": [turn for turn in turns if turn.number < tail_start],
        "tail": [turn for turn in turns if turn.number >= tail_start],
        "tail_start": tail_start,
        "details": details_of(interaction),
        "reply_id": latest.reply_id,
        "draft": draft,
        "draft_gap": draft[len(draft.rstrip()) :],
        "is_starter": is_starter,
        "may_act": is_starter and member.may_run_work,
        "may_answer": _may_answer(member, interaction),
        "retry_after": _last_message_id(turns, interaction) if retryable else None,
        "closed_because": follow_up_refusal(member, interaction),
        "failed_run": latest.run if member.is_operator and latest.run.error_cause else None,
        "project": (project := _listed_project(member, interaction)),
        "may_export": is_starter and project and project.is_writable,
        "reads_project": latest.reads_project,
        **_progress(interaction),
    }


def _may_answer(member: Membership, interaction: Interaction) -> bool:
    if (question_id := interaction.open_question_id) is None:
        return False
    return PendingAction.objects.open_to(member).filter(pk=question_id).exists()


def _listed_project(member: Membership, interaction: Interaction) -> Project | None:
    if interaction.project_id is None:
        return None
    return Project.objects.filter(pk=interaction.project_id).visible_to(member).first()


def _last_message_id(turns: list[Turn], interaction: Interaction) -> uuid.UUID | None:
    items = [
        item for turn in turns if turn.number == interaction.current_turn for item in turn.items
    ]
    return next((item.value.pk for item in items[::-1] if item.kind in ("message", "note")), None)


def _progress(interaction: Interaction) -> dict[str, Any]:
    presentation = interaction.entry_version.spec.presentation
    shown = {"shows_progress": presentation.progress.visibility != "hidden"}
    if (task := interaction.task_or_none) is None:
        return shown
    progress = Progress(task, interaction.current_turn)
    shows_card = progress.shows_card(presentation.task.display)
    card_is_coming = progress.is_at_work and presentation.task.display == "auto" and not shows_card
    return shown | {
        "task": task,
        "progress": progress,
        "is_paused": task.status == TaskStatus.PAUSED,
        "shows_card": shows_card,
        "refresh_in": int(progress.seconds_until_durable) + 1 if card_is_coming else None,
    }


def details_of(interaction: Interaction) -> list[tuple[str, str | datetime]]:
    """The labelled fields that were sent beside the first message. Files show as attachments."""
    details: list[tuple[str, str | datetime]] = []
    for field in interaction.entry_version.spec.presentation.fields:
        value, label = interaction.field_values.get(field.name), field.label or field.name
        is_shown = field.role != "primaryInput" and field.type not in FILE_TYPES
        if not is_shown or value is False or not as_text(value):
            continue
        if field.type == "dateTime":
            details.append((label, datetime.fromisoformat(value)))
        else:
            labels = {option.value: option.label for option in field.options}
            chosen = value if isinstance(value, list) else [value]
            words = ["✓" if item is True else labels.get(item) or item for item in chosen]
            details.append((label, as_text(words)))
    return details
