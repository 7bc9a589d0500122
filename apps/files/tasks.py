from celery import shared_task

from apps.core.process import release_database
from apps.files.actions import parsing


@shared_task(name=parsing.PARSE_TASK)
def parse_waiting() -> None:
    try:
        parsing.parse_waiting()
    finally:
        release_database()
