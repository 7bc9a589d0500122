from typing import Any

from django.core.management import CommandParser

from apps.core.commands import ProductCommand
from apps.core.definitions import split_id
from apps.entries.actions import unpublish_entry
from apps.entries.models import Entry


class Command(ProductCommand):
    help = "Stop offering an Entry. Work in progress finishes."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name", help="name or namespace/name")

    def handle(self, *args: Any, **options: Any) -> None:
        entry = Entry.referred_to(*split_id(options["name"]))
        was_live = unpublish_entry(entry)
        self.stdout.write(f"Unpublished {entry}." if was_live else f"{entry} is not published.")
