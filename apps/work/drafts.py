"""The text of replies that are still being written, for a reload, a second tab or Stop.

It lives in the cache: it changes many times a second, and after a crash the reply starts anew.
"""

import uuid
from contextlib import suppress

from django.core.cache import caches
from redis import RedisError

_LIFETIME_SECONDS = 3600


def read(reply_id: uuid.UUID) -> str:
    with suppress(RedisError):
        return str(caches["drafts"].get(f"draft:{reply_id}", ""))
    return ""


def write(reply_id: uuid.UUID, text: str) -> bool:
    """False once the reply has ended, which a worker may not have noticed yet."""
    with suppress(RedisError):
        if caches["drafts"].has_key(f"ended:{reply_id}"):
            return False
        caches["drafts"].set(f"draft:{reply_id}", text, _LIFETIME_SECONDS)
    return True


def end(reply_id: uuid.UUID) -> None:
    with suppress(RedisError):
        caches["drafts"].set(f"ended:{reply_id}", True, 10)
        # A page that read the conversation just before it ended may still ask for the text.
        caches["drafts"].touch(f"draft:{reply_id}", 10)
