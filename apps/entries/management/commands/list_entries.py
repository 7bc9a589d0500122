import json
from typing import Any

from django.core.management import CommandParser

from apps.core.commands import ProductCommand
from apps.entries.models import Entry
from apps.entries.serializers import ResolvedTargetSerializer


class Command(ProductCommand):
    help = "List every Entry with its published version and the Flow version that it pins."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--json", action="store_true")

    def handle(self, *args: Any, **options: Any) -> None:
        entries = Entry.objects.select_related("live__flow_version").order_by("namespace", "name")
        if options["json"]:
            self.stdout.write(json.dumps([_as_json(entry) for entry in entries], indent=2))
            return
        rows = [("ENTRY", "VERSION", "RUNS", "DRAFT"), *map(_as_row, entries)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for row in rows:
            self.stdout.write("  ".join(map(str.ljust, row, widths)).rstrip())


def _as_json(entry: Entry) -> dict[str, Any]:
    live = entry.live
    return {
        "id": entry.resource_id,
        "name": entry.name,
        "namespace": entry.namespace,
        "displayName": entry.spec.display_name or entry.name,
        "published": live is not None,
        "version": live.number if live else None,
        "resolvedTarget": ResolvedTargetSerializer(live.flow_version).data if live else None,
        "hasUnpublishedEdits": entry.has_unpublished_edits,
    }


def _as_row(entry: Entry) -> tuple[str, str, str, str]:
    if entry.live is None:
        return entry.resource_id, "-", "-", "unpublished"
    flow = entry.live.flow_version
    draft = "edited" if entry.has_unpublished_edits else "as published"
    return entry.resource_id, str(entry.live.number), f"{flow} {flow.number}", draft
