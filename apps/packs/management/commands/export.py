from typing import Any

from django.core.management import CommandParser

from apps.core.commands import ProductCommand
from apps.core.yaml import as_yaml
from apps.packs.exporting import caveats, export, resources_named


class Command(ProductCommand):
    help = (
        "Print manifests that `apply` accepts, for the whole configuration or the resources named."
    )

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("names", nargs="*", metavar="KIND/NAME")

    def handle(self, *args: Any, **options: Any) -> None:
        resources = resources_named(options["names"])
        self.stdout.write(as_yaml(*(data for resource in resources for data in export(resource))))
        for resource in resources:
            for caveat in caveats(resource):
                self.stderr.write(caveat)
