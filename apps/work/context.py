"""What a model is told of a conversation: recent messages, and the files in it. Nothing else."""

from itertools import groupby
from typing import Literal

from apps.agents.calling.types import Utterance
from apps.files.models import File
from apps.files.reading import text_of
from apps.work.models import Artifact, Ending, Execution, Interaction, Message, MessageRole

HISTORY_MESSAGES = 100
MAX_FILES = 20
FILE_CHARACTERS = 30_000

# These keep the speakers alternating, as many chat templates demand.
NO_REPLY = "(No reply was given.)"
NOTED = "Noted."


def context_of(execution: Execution, prompt: str) -> tuple[list[Utterance], str]:
    interaction, trigger = execution.interaction, execution.trigger
    messages = [trigger]
    if interaction.message_count > 1:
        said = interaction.messages.filter(turn__lte=trigger.turn).exclude(role=MessageRole.SYSTEM)
        messages = list(said.order_by("-turn", "-sequence")[:HISTORY_MESSAGES])[::-1]
    delivered = _delivered(interaction, messages[0].turn)
    history: list[Utterance] = []
    for turn, of_turn in groupby(messages, lambda message: message.turn):
        if turn < trigger.turn:
            history += _exchange(_standing(list(of_turn)), NO_REPLY, delivered.get(turn, ""))
            continue
        so_far = [message for message in of_turn if message.ending != Ending.STOPPED]
        if any(message.question_id for message in so_far):
            history += _exchange(so_far, NOTED)
        elif trigger.content not in prompt:
            history += _exchange([trigger], NOTED)
    return history, "\n\n".join([prompt, *_files(messages)])


def _standing(messages: list[Message]) -> list[Message]:
    """Without the text of a reply that was stopped and then tried again."""
    return [said for said in messages if said.ending != Ending.STOPPED or said is messages[-1]]


def _exchange(messages: list[Message], filler: str, footnote: str = "") -> list[Utterance]:
    exchange = []
    for is_user, run in groupby(messages, lambda message: message.role == MessageRole.USER):
        speaker: Literal["user", "agent"] = "user" if is_user else "agent"
        exchange.append(Utterance(speaker, "\n\n".join(message.content for message in run)))
    last = exchange.pop().text if exchange[-1].speaker == "agent" else filler
    return [*exchange, Utterance("agent", last + footnote)]


def _delivered(interaction: Interaction, first_turn: int) -> dict[int, str]:
    """The artifacts of each turn, by name only."""
    if (task := interaction.task_or_none) is None or not task.artifact_count:
        return {}
    artifacts = Artifact.objects.filter(task=task, turn__gte=first_turn).order_by("sequence")
    return {
        turn: f"\n\n(Delivered with this result: {', '.join(name for _, name in named)})"
        for turn, named in groupby(artifacts.values_list("turn", "file__name"), lambda row: row[0])
    }


def _files(messages: list[Message]) -> list[str]:
    """The latest uploads first, until the room for their text is used up."""
    ids = [file["id"] for message in reversed(messages) for file in message.attachments]
    ids = list(dict.fromkeys(ids))[:MAX_FILES]
    files = {str(pk): file for pk, file in File.objects.in_bulk(ids).items()}
    sections, room = [], FILE_CHARACTERS
    for file in (files[pk] for pk in ids if pk in files):
        if (text := text_of(file)) is None:
            sections.append(f"The file {file.name} is attached, but you cannot read it. Say so.")
            continue
        cut = "\n[The rest of the file was left out. Say so.]" if len(text) > room else ""
        sections.append(f"The file {file.name} is attached:\n{text[:room]}{cut}")
        room = max(room - len(text), 0)
    return sections
