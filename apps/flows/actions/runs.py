"""Every change to a run. Each takes the host's lock first and the run's row second."""

import logging
import uuid
from datetime import datetime, timedelta
from functools import cache
from typing import Any

from celery import current_app
from django.conf import settings
from django.db import transaction
from django.db.models.functions import Now
from django.utils import timezone
from django.utils.translation import gettext as _

from apps.core.queries import RepeatedQuery
from apps.flows.hosts import host_of, run_changed
from apps.flows.models import FlowRun, FlowVersion, RunStatus, RunStep

logger = logging.getLogger(__name__)

ADVANCE_TASK = "flows.advance_run"
# How long a queued run waits for a worker before its message is taken for lost.
REQUEUE_AFTER = timedelta(seconds=3)
MAX_LAPSED_LEASES = 10


def lease_end() -> datetime:
    return timezone.now() + timedelta(seconds=settings.LEASE_SECONDS)


def start_run(
    flow_version: FlowVersion, run_input: dict[str, Any], *, host: str, parent: FlowRun | None
) -> FlowRun:
    """Call inside the transaction that accepts the work, with the host's lock held."""
    run = FlowRun.objects.create(
        flow_version=flow_version,
        input=run_input,
        host=host,
        parent=parent,
        due_at=timezone.now() + REQUEUE_AFTER,
    )
    _enqueue(run)
    return run


@transaction.atomic
def claim_run(run: FlowRun, lease: uuid.UUID) -> bool:
    """False if the run is finished or has a worker, which is how a repeated message ends."""
    if not _lock(run) or run.is_finished or run.lease is not None:
        return False
    _change(run, status=RunStatus.RUNNING, lease=lease, due_at=lease_end())
    return True


@transaction.atomic
def complete_run(run: FlowRun, lease: uuid.UUID, step: RunStep) -> None:
    if _lock(run) and run.lease == lease:
        step.save()
        _finish(run, RunStatus.COMPLETED, output=step.output)


@transaction.atomic
def fail_run(run: FlowRun, lease: uuid.UUID, code: str, message: str, cause: str) -> None:
    if _lock(run) and run.lease == lease:
        _fail(run, code, message, cause)


@transaction.atomic
def cancel_run(run: FlowRun) -> None:
    """Acts at once. The worker finds its lease gone and hangs up on the model."""
    if _lock(run) and not run.is_finished:
        _finish(run, RunStatus.CANCELLED)


def delete_runs(run_ids: list[uuid.UUID]) -> None:
    """Call with the host's lock held."""
    FlowRun.objects.filter(pk__in=run_ids).delete()


def renew_leases(leases: set[uuid.UUID]) -> set[uuid.UUID]:
    """Returns the leases that are still held."""
    with transaction.atomic():
        held = FlowRun.objects.filter(lease__in=leases)
        if held.update(due_at=lease_end()) == len(leases):
            return leases
        return {lease for lease in held.values_list("lease", flat=True) if lease}


def hand_back_leases(leases: set[uuid.UUID]) -> None:
    """For a worker that is shutting down: the next sweep finds its runs at once."""
    FlowRun.objects.filter(lease__in=leases).update(lease=None, due_at=timezone.now())


def expire_all_leases() -> None:
    """Only for a process that knows it is the sole worker, and has just started."""
    FlowRun.objects.filter(due_at__isnull=False).update(due_at=timezone.now())


def sweep() -> None:
    """Queue again every run whose message or worker was lost."""
    if not _any_due().rows():
        return
    for run in FlowRun.objects.filter(due_at__lte=timezone.now()).order_by("due_at")[:500]:
        try:
            _recover(run)
        except Exception:
            # One run that cannot be recovered must not strand those behind it.
            logger.exception("Run %s could not be recovered.", run.pk)


@cache
def _any_due() -> RepeatedQuery:
    return RepeatedQuery(FlowRun.objects.filter(due_at__lte=Now()).values("pk")[:1])


@transaction.atomic
def _recover(run: FlowRun) -> None:
    now = timezone.now()
    if not _lock(run) or run.due_at is None or run.due_at > now:
        return
    lapsed = run.lapsed_leases + (run.lease is not None)
    if lapsed >= MAX_LAPSED_LEASES:
        message = _("This was interrupted too many times. Try again, or tell an operator.")
        _fail(run, "interrupted", message, f"Its worker was lost {lapsed} times.")
        return
    # A long backlog is checked less and less often, or its duplicates would flood the queue.
    patience = min(max(REQUEUE_AFTER, (now - run.created_at) / 4), timedelta(seconds=15))
    _change(run, lease=None, lapsed_leases=lapsed, due_at=now + patience)
    _enqueue(run)


def _enqueue(run: FlowRun) -> None:
    transaction.on_commit(lambda: current_app.send_task(ADVANCE_TASK, [str(run.pk)]), robust=True)


def _lock(run: FlowRun) -> bool:
    """Lock the run and bring `run` up to date. False if it has been deleted."""
    host_of(run).lock(run)
    changing = ["status", "lease", "due_at", "lapsed_leases"]
    current = FlowRun.objects.select_for_update().filter(pk=run.pk).values(*changing).first()
    for field, value in (current or {}).items():
        setattr(run, field, value)
    return current is not None


def _change(run: FlowRun, **values: Any) -> None:
    status_before = run.status
    for field, value in values.items():
        setattr(run, field, value)
    run.save(update_fields=values)
    if run.status != status_before:
        run_changed.send(FlowRun, run=run)


def _fail(run: FlowRun, code: str, message: str, cause: str) -> None:
    logger.warning("Run %s failed (%s): %s", run.pk, code, cause)
    _finish(run, RunStatus.FAILED, error_code=code, error_message=message, error_cause=cause)


def _finish(run: FlowRun, status: RunStatus, **values: Any) -> None:
    _change(run, status=status, lease=None, due_at=None, finished_at=timezone.now(), **values)
