import uuid
from typing import Any

from django.core.paginator import Paginator
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.views.decorators.http import require_safe

from apps.work.models import Task, TaskStatus
from apps.work.receipt import receipt_of
from apps.workplace.progress import Progress
from apps.workplace.sidebar import conversation_rows
from apps.workplace.thread import details_of
from apps.workplace.views.shell import is_htmx, member_view, page_of, render_fragment, render_page
from apps.workspaces.models import Membership

TASKS_PER_PAGE = 25
RESULTS_PER_PAGE = 5
LATEST_ARTIFACTS = 50


def tasks_of(member: Membership, status: str = "") -> Any:
    """Tasks are listed through their conversations, whose indexes hold the order."""
    wanted = Q(task__status=status) if status else Q(task__isnull=False)
    rows = conversation_rows("task__pk", "task__result_count", "task__artifact_count")
    return rows.filter(wanted).newest_for(member)


@member_view
@require_safe
def index(request: HttpRequest, member: Membership) -> HttpResponse:
    asked = request.GET.get("status", "")
    status = asked if asked in TaskStatus.values else ""
    context = {
        "section": "tasks",
        "statuses": TaskStatus.choices,
        "chosen": status,
        "page": page_of(request, tasks_of(member, status), TASKS_PER_PAGE),
    }
    if is_htmx(request):
        return render_fragment(request, member, "tasks.html#list", context)
    return render_page(request, member, "tasks.html", context)


def _visible(member: Membership, pk: uuid.UUID) -> Task:
    tasks = Task.objects.visible_to(member).select_related("interaction__entry_version")
    return get_object_or_404(tasks, pk=pk)


def _state(member: Membership, task: Task) -> dict[str, Any]:
    interaction = task.interaction
    is_starter = interaction.starter_id == member.user_id
    return {
        "task": task,
        "interaction": interaction,
        "progress": Progress(task, interaction.current_turn),
        "shows_progress": interaction.entry_version.spec.presentation.progress.visibility
        != "hidden",
        "is_starter": is_starter,
        "may_act": is_starter and member.may_run_work,
    }


def _outputs(request: HttpRequest, task: Task) -> dict[str, Any]:
    results = task.results.with_approval().order_by("-sequence")
    return {
        "task": task,
        "may_export": task.interaction.project_id
        and task.interaction.starter_id == request.user.pk,
        "shows_results": task.interaction.entry_version.spec.presentation.results.display
        != "hidden",
        "page": Paginator(results, RESULTS_PER_PAGE).get_page(request.GET.get("page")),
        "artifacts": task.artifacts.select_related("file").order_by("-sequence")[:LATEST_ARTIFACTS],
    }


@member_view
@require_safe
def detail(request: HttpRequest, member: Membership, task: uuid.UUID) -> HttpResponse:
    found = _visible(member, task)
    interaction = found.interaction
    context = {
        "section": "tasks",
        "opening": interaction.messages.get(sequence=1),
        "details": details_of(interaction),
        **_state(member, found),
        **_outputs(request, found),
    }
    return render_page(request, member, "task.html", context, entry=interaction.entry_version)


@member_view
@require_safe
def state(request: HttpRequest, member: Membership, task: uuid.UUID) -> HttpResponse:
    return render_fragment(
        request, member, "task.html#state", _state(member, _visible(member, task))
    )


@member_view
@require_safe
def outputs(request: HttpRequest, member: Membership, task: uuid.UUID) -> HttpResponse:
    context = _outputs(request, _visible(member, task))
    return render_fragment(request, member, "task.html#outputs", context)


@member_view
@require_safe
def receipt(request: HttpRequest, member: Membership, task: uuid.UUID) -> HttpResponse:
    found = _visible(member, task)
    context = {"task": found, "receipt": receipt_of(member, found)}
    return render_fragment(request, member, "receipt.html", context)
