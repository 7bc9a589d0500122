"""Drives a run under a lease. Models are called outside any transaction."""

import json
import logging
import uuid
from typing import Any

from django.db import InterfaceError, OperationalError
from django.utils import timezone
from django.utils.translation import gettext as _

from apps.agents.calling.answer import answer
from apps.agents.calling.types import Abandoned, ModelFailure
from apps.core.process import stopping
from apps.flows.actions.runs import claim_run, complete_run, fail_run
from apps.flows.hosts import host_of
from apps.flows.leases import Lease, keeper
from apps.flows.models import FlowRun, RunStep

logger = logging.getLogger(__name__)


def drive(run_id: uuid.UUID) -> None:
    run = FlowRun.objects.select_related("flow_version").filter(pk=run_id).first()
    lease = Lease()
    if run is None or stopping.is_set() or not claim_run(run, lease.token):
        return
    with keeper.holding(lease):
        try:
            complete_run(run, lease.token, _call_agent(run, lease))
        except Abandoned:
            pass
        except ModelFailure as failure:
            fail_run(run, lease.token, failure.code, failure.message, failure.cause)
        except (OperationalError, InterfaceError) as error:
            # Not the run's fault: its lease lapses and the sweeper brings it back.
            logger.warning("Run %s lost the database: %s", run.pk, error)
        except Exception as error:
            logger.exception("Run %s met an unexpected error.", run.pk)
            message = _("Something went wrong on our side. Try again, or tell an operator.")
            fail_run(run, lease.token, "internal_error", message, repr(error)[:2000])


def _call_agent(run: FlowRun, lease: Lease) -> RunStep:
    started_at = timezone.now()
    host = host_of(run)
    agent = run.flow_version.agents.select_related("provider").get()
    reply = answer(
        agent,
        host.history(run),
        prompt_with_fields(run.input),
        listener=host.reply_listener(run),
        abandoned=lease.lost,
    )
    return RunStep(
        run=run,
        position=0,
        name=agent.name,
        agent_version=agent,
        output=reply.text,
        model=reply.model,
        input_tokens=reply.input_tokens,
        output_tokens=reply.output_tokens,
        truncated=reply.truncated,
        started_at=started_at,
    )


def prompt_with_fields(run_input: dict[str, Any]) -> str:
    prompt = run_input["prompt"]
    lines = [
        f"{name}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
        for name, value in sorted(run_input.items())
        if value not in (prompt, None, "", [])
    ]
    return "\n\n".join(filter(None, [prompt, "\n".join(lines)]))
