from pathlib import Path
from typing import Any

from django.core.management import CommandError, CommandParser

from apps.core.commands import ProductCommand
from apps.packs.actions.installing import install_pack
from apps.packs.archives import read_pack_at


class Command(ProductCommand):
    help = "Install a Pack from a ZIP file or a folder, all or nothing."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("path", type=Path, metavar="ZIP_OR_DIR")
        parser.add_argument("--bind", action="append", default=[], metavar="NAME=TARGET")
        parser.add_argument("--replace", action="store_true", help="replace an installed Pack")
        parser.add_argument("--dry-run", action="store_true", help="preview, and change nothing")

    def handle(self, *args: Any, **options: Any) -> None:
        if malformed := [given for given in options["bind"] if "=" not in given]:
            raise CommandError(f"--bind takes NAME=TARGET, not '{malformed[0]}'.")
        archive, targets = read_pack_at(options["path"]), [b.split("=", 1) for b in options["bind"]]
        report = install_pack(
            archive, dict(targets), replacing=options["replace"], dry_run=options["dry_run"]
        )
        about = archive.manifest.metadata
        outcome = f"Installed {about.namespace} {about.version}. Add its Entries to a Dashboard."
        for line in [
            *report,
            "This was a dry run: nothing was changed." if options["dry_run"] else outcome,
        ]:
            self.stdout.write(line)
