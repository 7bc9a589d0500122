from celery import shared_task

from apps.core.process import release_database
from apps.work.actions import mail


@shared_task(name=mail.SEND_TASK)
def send_due_mail() -> None:
    try:
        mail.send_due_mail()
    finally:
        release_database()
