"""Installs that start from a copy of empty tables, since migrating takes longer than most tests."""

import shutil
from functools import cache

from django.conf import settings

from tests.support import services
from tests.support.processes import Install

DATABASE = "data/workplace.sqlite3"


def install_with_tables(directory, variables, embedded=False):
    if services.SCALED and not embedded:
        original = _migrated("postgresql").variables["DATABASE_URL"]
        return Install(directory, services.new_services(copy_of=original) | variables)
    install = Install(directory, variables)
    (install.directory / DATABASE).parent.mkdir(mode=0o700, exist_ok=True)
    shutil.copy(_migrated("sqlite").directory / DATABASE, install.directory / DATABASE)
    return install


@cache
def _migrated(vendor):
    variables = {"DATABASE_URL": services.new_database()} if vendor == "postgresql" else {}
    install = Install(settings.TEST_INSTALL_DIR / vendor, variables)
    install.command("migrate")
    return install
