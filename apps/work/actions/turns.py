"""Starts a conversation's runs and mirrors what becomes of them.

Every function here needs a transaction that holds the Interaction's lock.
"""

from typing import Any

from django.db import transaction
from django.utils import timezone
from django.utils.text import Truncator
from django.utils.translation import gettext as _

from apps.entries.forms import as_text
from apps.flows.actions.runs import start_run
from apps.flows.models import FlowRun, RunStatus
from apps.work import drafts
from apps.work.events import announce
from apps.work.models import (
    Ending,
    Execution,
    Interaction,
    InteractionStatus,
    Message,
    MessageRole,
    Task,
    TaskStatus,
)
from apps.work.serializers import MessageSerializer, ResultSerializer

HOST = "conversation"


def title_from(text: str) -> str:
    # Truncator does not count combining marks, of which there may be any number.
    return Truncator(" ".join(text[:200].split())).chars(80)


def add_message(interaction: Interaction, **values: Any) -> Message:
    """The caller saves the Interaction, with `save_activity`."""
    interaction.message_count += 1
    message = interaction.messages.create(sequence=interaction.message_count, **values)
    announce(interaction, "MessageAdded", message=MessageSerializer(message).data)
    return message


def save_activity(interaction: Interaction) -> None:
    interaction.last_activity_at = timezone.now()
    interaction.save(
        update_fields=["status", "message_count", "turn_count", "current_turn", "last_activity_at"]
    )
    announce(interaction, "InteractionUpdated", status=interaction.status)


def start_turn(interaction: Interaction, trigger: Message, parent: FlowRun | None) -> None:
    """The caller saves the Interaction, with `save_activity`."""
    version = interaction.entry_version
    run_input = dict(interaction.field_values)
    primary = version.spec.presentation.primary.name
    if trigger.turn > 1:
        run_input[primary] = trigger.content
    run_input["prompt"] = as_text(run_input[primary])
    run = start_run(version.flow_version, run_input, host=HOST, parent=parent)
    interaction.executions.create(run=run, trigger=trigger)
    interaction.current_turn = trigger.turn
    interaction.status = InteractionStatus.PROCESSING
    if parent and (task := interaction.task_or_none):
        _mirror(task, run)
    elif version.spec.behavior.makes_task:
        task = Task.objects.create(interaction=interaction)
        announce(interaction, "TaskCreated", taskId=task.pk)


def project_run(run: FlowRun, **signal: Any) -> None:
    """Runs inside the transaction that changed the run, so the two can never disagree."""
    if run.host != HOST:
        return
    execution = Execution.objects.select_related(
        "trigger", "interaction__task", "interaction__entry_version"
    ).get(run=run)
    # The host reads it from here.
    run.execution = execution
    interaction = execution.interaction
    if task := interaction.task_or_none:
        if run.status == RunStatus.COMPLETED:
            _add_result(task, run, execution.trigger)
        _mirror(task, run)
    if run.is_finished:
        _end_turn(interaction, execution, run)


def _mirror(task: Task, run: FlowRun) -> None:
    task.status = TaskStatus(run.status)
    task.error_code, task.error_message = run.error_code, run.error_message
    task.save()
    announce(task.interaction, "TaskStatusChanged", taskId=task.pk, status=task.status)


def _add_result(task: Task, run: FlowRun, trigger: Message) -> None:
    result = task.results.create(
        run=run,
        sequence=task.results.count() + 1,
        title=title_from(trigger.content),
        content=run.output,
    )
    data = ResultSerializer(result).data
    announce(task.interaction, "TaskResultAdded", taskId=task.pk, result=data)


def _end_turn(interaction: Interaction, execution: Execution, run: FlowRun) -> None:
    execution.active = False
    execution.save(update_fields=["active"])
    transaction.on_commit(lambda: drafts.end(execution.reply_id), robust=True)
    last_word = _last_word(interaction, execution, run)
    add_message(interaction, id=execution.reply_id, turn=interaction.current_turn, **last_word)
    failed = run.status == RunStatus.FAILED
    interaction.status = InteractionStatus.FAILED if failed else InteractionStatus.IDLE
    if interaction.turn_count > interaction.current_turn:
        start_turn(interaction, interaction.messages.get(turn=interaction.current_turn + 1), run)
    save_activity(interaction)


def _last_word(interaction: Interaction, execution: Execution, run: FlowRun) -> dict[str, Any]:
    if run.status == RunStatus.FAILED:
        return {"role": MessageRole.SYSTEM, "content": run.error_message, "ending": Ending.FAILED}
    if run.status == RunStatus.CANCELLED:
        if (text := drafts.read(execution.reply_id)).strip():
            return {"role": MessageRole.AGENT, "content": text, "ending": Ending.STOPPED}
        text = _("Stopped before there was a reply.")
        return {"role": MessageRole.SYSTEM, "content": text, "ending": Ending.STOPPED}
    step = run.steps.latest("position")
    named = interaction.entry_version.spec.presentation.participants.visibility == "visible"
    return {
        "role": MessageRole.AGENT,
        "content": run.output,
        "ending": Ending.TRUNCATED if step.truncated else "",
        "participant": step.agent_version.display_name if named and step.agent_version else "",
    }
