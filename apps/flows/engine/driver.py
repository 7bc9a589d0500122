"""Drives a run under a lease, from one slow step to the next."""

import logging
import uuid
from concurrent.futures import ThreadPoolExecutor, as_completed

from django.db import InterfaceError, OperationalError, connection
from django.utils import timezone

from apps.agents.calling.types import Abandoned
from apps.core.process import stopping
from apps.flows.actions import working
from apps.flows.engine.jobs import perform
from apps.flows.engine.moves import Move, Outcome, Working
from apps.flows.engine.walk import Walk
from apps.flows.leases import Lease, keeper
from apps.flows.models import FlowRun

logger = logging.getLogger(__name__)


def drive(run_id: uuid.UUID) -> None:
    run = FlowRun.objects.select_related("flow_version").filter(pk=run_id).first()
    lease = Lease()
    if run is None or stopping.is_set() or not working.claim_run(run, lease.token):
        return
    with keeper.holding(lease):
        try:
            _work(run, lease)
        except Abandoned:
            pass
        except (OperationalError, InterfaceError) as error:
            # Not the run's fault: its lease lapses and the sweeper brings it back.
            logger.warning("Run %s lost the database: %s", run.pk, error)
        except Exception as error:
            logger.exception("Run %s met an unexpected error.", run.pk)
            working.give_up(run, lease.token, type(error).__name__)


def _work(run: FlowRun, lease: Lease) -> None:
    walk = Walk(run, run.steps.all())
    stop = walk.advance()
    while True:
        if isinstance(stop, Working):
            _do_jobs(run, lease, walk, stop.jobs)
            stop = walk.advance()
        if not working.checkpoint(run, lease.token, walk.take_uncommitted(), stop):
            return


def _do_jobs(run: FlowRun, lease: Lease, walk: Walk, jobs: dict[int, Move]) -> None:
    started_at = timezone.now()
    if len(jobs) == 1:
        [(position, job)] = jobs.items()
        walk.record(position, perform(job, run, lease.lost), started_at)
        return

    def in_own_thread(job: Move) -> Outcome:
        try:
            return perform(job, run, lease.lost)
        finally:
            connection.close()

    with ThreadPoolExecutor(len(jobs), "participant") as threads:
        positions = {threads.submit(in_own_thread, job): at for at, job in jobs.items()}
        try:
            for finished in as_completed(positions):
                step = walk.record(positions[finished], finished.result(), started_at)
                # A failure waits for the ending, which marks it for a retry to do again.
                if not step.is_setback and not working.commit_step(run, lease.token, step):
                    raise Abandoned
        except BaseException:
            lease.lost.set()
            raise
