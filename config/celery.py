from celery import Celery

app = Celery("workplace")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks()
# Tasks are queued from many threads, and "current" holds only for this one.
app.set_default()
