"""Supervision: every Task, and why it did what it did."""

from typing import Any, cast

from django import forms
from django.contrib import admin, messages
from django.contrib.auth.models import User
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from apps.console import supervision
from apps.console.actions import read_private
from apps.console.admin.base import ConsoleAdmin, ReadOnly, number_in
from apps.console.drawing import draw
from apps.console.forms.fields import Lines
from apps.console.navigation import console_url
from apps.core.errors import Forbidden, Invalid
from apps.flows.models import FlowRun
from apps.work.actions.assigning import reassign
from apps.work.actions.control import supervise
from apps.work.actions.turns import HOST
from apps.work.models import Interaction, Task, TaskStatus
from apps.workspaces.models import Workspace

TASKS_PER_PAGE = 50
RUNS_PER_PAGE = 10
_DONE = {"pause": "Paused.", "resume": "Resumed.", "cancel": "Cancelled.", "retry": "Retrying."}


class TaskFilter(forms.Form):
    search = forms.CharField(
        required=False,
        max_length=200,
        widget=forms.SearchInput({"placeholder": "Person, Entry, shared title or id"}),
    )
    status = forms.ChoiceField(
        required=False,
        choices=[("", "Any"), *(dict(TaskStatus.choices) | {"actionRequired": "Waiting"}).items()],
    )
    workspace = forms.ChoiceField(required=False)

    def __init__(self, data: Any) -> None:
        super().__init__(data, label_suffix="")
        places = Workspace.objects.order_by("name").values_list("name", "display_name")
        self.fields["workspace"].choices = [("", "Any"), *places]  # type: ignore[attr-defined]


class ReassignForm(forms.Form):
    question = forms.UUIDField(widget=forms.HiddenInput)
    users = Lines(label="Users", help_text="One to a line.", required=False)
    groups = Lines(label="Groups", required=False)


def _require_right_to_control(request: HttpRequest) -> None:
    if not request.user.has_perm("work.change_task"):
        raise Forbidden("This takes the permission to change Tasks.")


class ConversationAdmin(ReadOnly, ConsoleAdmin):
    """The page of one conversation, reached from its Task or from one of its runs."""

    row_routes = dict.fromkeys(["control", "reveal", "reassign"], ("POST", "view"))

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return request.user.has_perm("work.view_task")

    def conversation_of(self, row: Any) -> Interaction:
        raise NotImplementedError

    def change_view(self, request: HttpRequest, object_id: str, *args: Any) -> HttpResponse:
        self.require(request, "view")
        return self._detail(request, self.row(request, object_id), revealed=False)

    def reveal(self, request: HttpRequest, row: Any) -> HttpResponse:
        read_private(cast(User, request.user), self.conversation_of(row))
        return self._detail(request, row, revealed=True)

    def control(self, request: HttpRequest, row: Any) -> HttpResponse:
        _require_right_to_control(request)
        if (verb := request.POST.get("verb", "")) not in _DONE:
            raise Invalid("Choose pause, resume, cancel or retry.")
        supervise(self.conversation_of(row).pk, verb, number_in(request.POST, "turn") or None)
        messages.success(request, _DONE[verb])
        return redirect(console_url(row))

    def reassign(self, request: HttpRequest, row: Any) -> HttpResponse:
        _require_right_to_control(request)
        if (form := ReassignForm(request.POST)).is_valid():
            given = form.cleaned_data
            try:
                people = given["users"] or [], given["groups"] or []
                reassign(self.conversation_of(row).pk, given["question"], *people)
                messages.success(request, "Reassigned.")
                return redirect(console_url(row))
            except Invalid as refusal:
                form.add_error(None, forms.ValidationError(refusal.errors or str(refusal)))  # type: ignore[arg-type]
        return self._detail(request, row, revealed=False, reassigning=form)

    def _detail(
        self, request: HttpRequest, row: Any, *, revealed: bool, reassigning: Any = None
    ) -> HttpResponse:
        user, interaction = cast(User, request.user), self.conversation_of(row)
        latest = interaction.latest_execution().run
        stamp = f"{interaction.last_activity_at.timestamp()}{latest.status}"
        if request.headers.get("X-Shown") == stamp:
            return HttpResponse(status=204)
        is_open = supervision.is_open_to(user, supervision.workspaces_of(user), interaction)
        executions = supervision.executions_of(interaction)
        page = Paginator(executions, RUNS_PER_PAGE).get_page(request.GET.get("page"))
        runs = []
        for execution in page:
            run = supervision.describe_run(execution.run, is_open or revealed)
            steps = supervision.steps_of(execution.run)
            drawing = draw(execution.run.flow_version.spec, steps, run["currentSteps"])
            runs.append({"run": run, "execution": execution, "drawing": drawing})
        status = {"waiting": TaskStatus.ACTION_REQUIRED}.get(latest.status, latest.status)
        if (approval := supervision.describe_approval(interaction)) and reassigning is None:
            named = {key: "\n".join(approval[key]) for key in ("users", "groups")}
            reassigning = ReassignForm(initial={"question": approval["pendingActionId"], **named})
        context = {
            "title": "Task",
            "approval": approval,
            "reassigning": reassigning,
            "original": row,
            "interaction": interaction,
            "status": status,
            "verbs": Task(status=status).verbs if user.has_perm("work.change_task") else [],
            "is_open": is_open,
            "revealed": revealed,
            "stamp": stamp,
            "page": page,
            "runs": runs,
        }
        if "HX-Request" in request.headers:
            return self.fragment(request, "task.html#live", context)
        return self.page(request, "task.html", context)


@admin.register(Task)
class TaskAdmin(ConversationAdmin):
    def conversation_of(self, row: Task) -> Interaction:
        return row.interaction

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        self.require(request, "view")
        user, filters = cast(User, request.user), TaskFilter(request.GET)
        number, tasks = max(number_in(request.GET, "page"), 1), []
        if filters.is_valid():
            # One more than fits says that there is a next page, which saves counting them all.
            found, first = (
                supervision.find_tasks(user, **filters.cleaned_data),
                (number - 1) * TASKS_PER_PAGE,
            )
            tasks = list(found[first : first + TASKS_PER_PAGE + 1])
        places = supervision.workspaces_of(user)
        context = {
            "title": "Tasks",
            "filters": filters,
            "rows": [
                (task, supervision.is_open_to(user, places, task.interaction))
                for task in tasks[:TASKS_PER_PAGE]
            ],
            "newer": number - 1,
            "older": number + 1 if len(tasks) > TASKS_PER_PAGE else 0,
        }
        if "HX-Request" in request.headers:
            return self.fragment(request, "tasks.html#rows", context)
        return self.page(request, "tasks.html", context)


@admin.register(FlowRun)
class RunAdmin(ConversationAdmin):
    """Also reaches the conversations that have no Task."""

    list_display = ["created_at", "flow_version", "status", "error_code"]
    list_filter = ["status"]
    list_select_related = ["flow_version"]
    show_full_result_count = False

    def get_queryset(self, request: HttpRequest) -> QuerySet[FlowRun]:
        return FlowRun.objects.filter(host=HOST).defer("input", "output").order_by("-created_at")

    def conversation_of(self, row: FlowRun) -> Interaction:
        return row.execution.interaction
