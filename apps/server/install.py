"""Brings an install's database up to date, and says how to get in."""

from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlencode

from django.conf import settings
from django.core.files import locks
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.urls import reverse

from apps.core.errors import Conflict
from apps.packs.actions.applying import load_demo
from apps.workspaces.first_administrator import new_link_token


def prepare_install() -> None:
    # Commands that start together on a new install take turns.
    with (settings.DATA_DIR / "prepare.lock").open("w") as lock:
        locks.lock(lock, locks.LOCK_EX)
        executor = MigrationExecutor(connection)
        if executor.migration_plan(executor.loader.graph.leaf_nodes()):
            call_command("migrate", interactive=False, verbosity=0)
        load_demo()


@contextmanager
def sole_server() -> Iterator[None]:
    """Without Redis, a second server could not send its events to the first one's sockets."""
    with (settings.DATA_DIR / "serve.lock").open("w") as lock:
        if not settings.REDIS_URL and not locks.lock(lock, locks.LOCK_EX | locks.LOCK_NB):
            raise Conflict(f"Another server is already using {settings.DATA_DIR}.")
        yield


def require_redis() -> None:
    if not settings.REDIS_URL:
        raise Conflict("Separate processes need REDIS_URL. Without it, use `serve`.")


def first_administrator_notice(origin: str) -> str:
    if (token := new_link_token()) is None:
        return ""
    link = f"{origin}{reverse('setup')}?{urlencode({'token': token})}"
    return f"Create the first administrator with this one-time link:\n\n    {link}\n"
