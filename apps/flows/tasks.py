import uuid

from celery import shared_task

from apps.core.process import release_database
from apps.flows.actions import runs
from apps.flows.engine.driver import drive


@shared_task(name=runs.ADVANCE_TASK)
def advance_run(run_id: str) -> None:
    try:
        drive(uuid.UUID(run_id))
    finally:
        release_database()
