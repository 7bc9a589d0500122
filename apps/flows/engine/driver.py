"""Drives a run under a lease, from one slow step to the next."""

import logging
import uuid
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextvars import copy_context

from django.db import InterfaceError, OperationalError, connection
from django.utils import timezone

from apps.agents.calling.types import Abandoned
from apps.core.logs import correlating
from apps.core.process import stopping
from apps.flows.actions import working
from apps.flows.engine.jobs import perform
from apps.flows.engine.moves import Move, Outcome, Question, Waiting, Working
from apps.flows.engine.toolbox import Assignment
from apps.flows.engine.walk import Walk
from apps.flows.leases import Lease, keeper
from apps.flows.models import FlowRun

logger = logging.getLogger(__name__)


def drive(run_id: uuid.UUID) -> None:
    run = FlowRun.objects.select_related("flow_version").filter(pk=run_id).first()
    lease = Lease()
    if run is None or stopping.is_set() or not working.claim_run(run, lease.token):
        return
    with keeper.holding(lease), correlating(run=run.pk):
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
    if run.owner_id:
        working.release_held_run(run.owner_id)


def _work(run: FlowRun, lease: Lease) -> None:
    walk = Walk(run, run.steps.all())
    stop = walk.advance()
    while True:
        if isinstance(stop, Working):
            stop = _do_jobs(run, lease, walk, stop.jobs) or walk.advance()
        if not working.checkpoint(run, lease.token, walk.take_uncommitted(), stop):
            return


def _do_jobs(run: FlowRun, lease: Lease, walk: Walk, jobs: dict[int, Move]) -> Question | None:
    """Returns the first question on which one of them waits."""
    started_at = timezone.now()

    def attempt(position: int) -> Outcome | Question:
        try:
            return perform(Assignment(run, lease, position, jobs[position]))
        except Waiting as waiting:
            return waiting.question

    def in_own_thread(position: int) -> Outcome | Question:
        try:
            return attempt(position)
        finally:
            connection.close()

    if len(jobs) == 1:
        [position] = jobs
        if isinstance(outcome := attempt(position), Question):
            return outcome
        walk.record(position, outcome, started_at)
        return None

    questions = {}
    with ThreadPoolExecutor(len(jobs), "participant") as threads:
        positions = {threads.submit(copy_context().run, in_own_thread, at): at for at in jobs}
        try:
            for finished in as_completed(positions):
                if isinstance(outcome := finished.result(), Question):
                    questions[positions[finished]] = outcome
                    continue
                step = walk.record(positions[finished], outcome, started_at)
                # A failure waits for the ending, which marks it for a retry to do again.
                if not step.is_setback and not working.commit_step(run, lease.token, step):
                    raise Abandoned
        except BaseException:
            lease.lost.set()
            raise
    if questions:
        # Those that failed get another try once the question is answered.
        walk.take_uncommitted()
    return questions[min(questions)] if questions else None
