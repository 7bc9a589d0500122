"""What workers and the sweeper do to runs. Each takes the host's lock, then the run's row."""

import logging
import os
import socket
import uuid
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cache

from django.conf import settings
from django.contrib.auth.models import User
from django.db import DatabaseError, connection, transaction
from django.db.models.functions import Now
from django.utils import timezone
from django.utils.translation import gettext as _

from apps.core.queries import RepeatedQuery
from apps.flows.actions.runs import REQUEUE_AFTER, answer_run, change_run, enqueue, settle_run
from apps.flows.engine.moves import Ending, Stop, Working
from apps.flows.hosts import host_of
from apps.flows.models import WORKING, FlowRun, Heartbeat, RunStatus, RunStep

logger = logging.getLogger(__name__)

MAX_LAPSED_LEASES = 10
# A held run is looked at again after this, in case the worker that would release it was lost.
HELD_AT_MOST = timedelta(seconds=30)
BEAT_SECONDS = 10
SILENT_AFTER = timedelta(seconds=3 * BEAT_SECONDS)


def _lease_end() -> datetime:
    return timezone.now() + timedelta(seconds=settings.LEASE_SECONDS)


@transaction.atomic
def claim_run(run: FlowRun, lease: uuid.UUID) -> bool:
    """False if the run needs no worker or has one, which is how a repeated message ends."""
    if not _lock(run) or run.status not in WORKING or run.lease is not None:
        return False
    if run.owner_id and _runs_at_work(run.owner_id) >= settings.RUNS_PER_USER:
        change_run(run, is_held=True, due_at=timezone.now() + HELD_AT_MOST)
        return False
    change_run(run, status=RunStatus.RUNNING, lease=lease, is_held=False, due_at=_lease_end())
    return True


def _runs_at_work(owner_id: int) -> int:
    _lock_share(owner_id)
    return FlowRun.objects.filter(owner=owner_id, lease__isnull=False).count()


def _lock_share(owner_id: int) -> None:
    if connection.features.has_select_for_update:
        list(User.objects.select_for_update(no_key=True).filter(pk=owner_id).values("pk"))


@transaction.atomic
def release_held_run(owner_id: int) -> None:
    """For when one of the owner's runs has left its worker."""
    _lock_share(owner_id)
    held = FlowRun.objects.held().filter(owner=owner_id).order_by("created_at").only("pk")
    # Skipping, since elsewhere a run is locked before its owner.
    if run := held.select_for_update(skip_locked=True).first():
        again = timezone.now() + REQUEUE_AFTER
        FlowRun.objects.filter(pk=run.pk).update(is_held=False, due_at=again)
        enqueue(run)


@transaction.atomic
def checkpoint(run: FlowRun, lease: uuid.UUID, steps: list[RunStep], stop: Stop) -> bool:
    """Commit the steps if the lease is still held. Says whether the worker is to go on."""
    if not _holds(run, lease):
        return False
    if run.status == RunStatus.PAUSED:
        # Resuming computes the rest again, and gives a failed step another try.
        kept = [step for step in steps if step.had_effect and not step.is_setback]
        change_run(run, steps=kept, lease=None, due_at=None)
    elif isinstance(stop, Working):
        change_run(run, steps=steps, stop=stop, lapsed_leases=0)
    else:
        settle_run(run, steps, stop)
    return run.lease == lease


@transaction.atomic
def commit_step(run: FlowRun, lease: uuid.UUID, step: RunStep) -> bool:
    """For one of several steps that run side by side. False if the lease is lost."""
    if held := _holds(run, lease):
        change_run(run, steps=[step], lapsed_leases=0)
    return held


@transaction.atomic
def give_up(run: FlowRun, lease: uuid.UUID, cause: str) -> None:
    if _holds(run, lease):
        _fail_internally(run, cause)


def _fail_unrecoverable(run: FlowRun, cause: str) -> None:
    with suppress(Exception), transaction.atomic():
        # Read again, since the attempt that was rolled back has changed this copy.
        if _lock(fresh := FlowRun.objects.get(pk=run.pk)) and not fresh.is_finished:
            _fail_internally(fresh, cause)


def _fail_internally(run: FlowRun, cause: str) -> None:
    message = _("Something went wrong on our side. Try again, or tell an operator.")
    settle_run(run, [], Ending(RunStatus.FAILED, None, "internal_error", message, cause))


@transaction.atomic
def renew_leases(leases: set[uuid.UUID]) -> set[uuid.UUID]:
    """Returns the leases that are still held."""
    held = FlowRun.objects.filter(lease__in=leases)
    if held.update(due_at=_lease_end()) == len(leases):
        return leases
    return {lease for lease in held.values_list("lease", flat=True) if lease}


def hand_back_leases(leases: set[uuid.UUID]) -> None:
    """For a worker that is shutting down: the next sweep finds its runs at once."""
    FlowRun.objects.filter(lease__in=leases).update(lease=None, due_at=timezone.now())


def expire_all_leases() -> None:
    """Only for a process that knows it is the sole worker, and has just started."""
    in_flight = FlowRun.objects.filter(due_at__isnull=False).exclude(status=RunStatus.WAITING)
    in_flight.update(due_at=timezone.now())


def sweep() -> None:
    """Expire questions, and queue again every run whose message or worker was lost."""
    if not _any_due().rows():
        return
    for run in FlowRun.objects.filter(due_at__lte=timezone.now()).order_by("due_at")[:500]:
        try:
            recover_run(run)
        except DatabaseError:
            raise
        except Exception as error:
            # One run that cannot be recovered must not strand those behind it.
            logger.exception("Run %s could not be recovered.", run.pk)
            _fail_unrecoverable(run, type(error).__name__)


@cache
def _any_due() -> RepeatedQuery:
    return RepeatedQuery(FlowRun.objects.filter(due_at__lte=Now()).values("pk")[:1])


@transaction.atomic
def recover_run(run: FlowRun) -> None:
    now = timezone.now()
    if not _lock(run) or run.due_at is None or run.due_at > now:
        return
    lapsed = run.lapsed_leases + (run.lease is not None)
    if run.status == RunStatus.WAITING:
        answer_run(run, {"event": "expired"})
    elif run.status == RunStatus.PAUSED:
        change_run(run, lease=None, due_at=None)
    elif lapsed >= MAX_LAPSED_LEASES:
        message = _("This was interrupted too many times. Try again, or tell an operator.")
        cause = f"Its worker was lost {lapsed} times."
        settle_run(run, [], Ending(RunStatus.FAILED, None, "interrupted", message, cause))
    else:
        # A long backlog is checked less and less often, or its duplicates would flood the queue.
        patience = min(max(REQUEUE_AFTER, (now - run.status_since) / 4), timedelta(seconds=15))
        change_run(run, lease=None, lapsed_leases=lapsed, due_at=now + patience)
        enqueue(run)


def _holds(run: FlowRun, lease: uuid.UUID) -> bool:
    return _lock(run) and run.lease == lease


def _lock(run: FlowRun) -> bool:
    """Lock the run and bring `run` up to date. False if it has been deleted."""
    host_of(run).lock(run)
    changing = ["status", "status_since", "lease", "due_at", "lapsed_leases", "is_held"]
    current = list(FlowRun.objects.select_for_update().filter(pk=run.pk).values(*changing))
    for values in current:
        vars(run).update(values)
    return bool(current)


@transaction.atomic
def beat(role: str) -> None:
    now, process = timezone.now(), f"{socket.gethostname()}, process {os.getpid()}"
    Heartbeat.objects.filter(role=role, seen_at__lt=now - SILENT_AFTER).delete()
    Heartbeat.objects.update_or_create(role=role, process=process, defaults={"seen_at": now})
