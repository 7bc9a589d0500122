"""Records what a run was really given, since only that can be cited."""

from typing import Any

from django.db import transaction

from apps.files.models import Chunk
from apps.work.models import Execution


@transaction.atomic
def note_passages(execution: Execution, chunks: list[Chunk]) -> list[int]:
    """Returns their numbers. Agents that work side by side share one numbering."""
    own = Execution.objects.filter(pk=execution.pk)
    passages: list[dict[str, Any]] = next(
        iter(own.select_for_update().values_list("passages", flat=True)), []
    )
    numbers = {passage["chunkId"]: passage["number"] for passage in passages}
    for chunk in chunks:
        if str(chunk.pk) not in numbers:
            number = numbers[str(chunk.pk)] = len(passages) + 1
            passages.append(
                {
                    "number": number,
                    "chunkId": str(chunk.pk),
                    "position": chunk.position,
                    "fileId": str(chunk.file_id),
                    "fileName": chunk.file.name,
                    "reference": chunk.file.reference,
                    "locator": chunk.locator,
                    "text": chunk.text,
                }
            )
    own.update(passages=passages)
    return [numbers[str(chunk.pk)] for chunk in chunks]


@transaction.atomic
def note_unread(execution: Execution, unread: list[dict[str, str]]) -> None:
    if unread != execution.unread:
        execution.unread = unread
        Execution.objects.filter(pk=execution.pk).update(unread=unread)
