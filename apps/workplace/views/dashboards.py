"""Choosing an Entry and sending the first message."""

from typing import Any, cast

from django.contrib.auth.decorators import login_required
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _
from django.views.decorators.http import require_http_methods, require_safe
from django_htmx.http import push_url, retarget, trigger_client_event

from apps.core.errors import Conflict, NotFound, Refusal
from apps.dashboards.models import Dashboard, PlacementRole, entries_offered_to
from apps.entries.forms import EntryForm
from apps.entries.models import EntryVersion
from apps.projects.actions.projects import project_for_request
from apps.projects.models import Project
from apps.work.actions.conversations import IdInUse, start_conversation
from apps.work.models import Interaction
from apps.workplace.forms import ATTACHMENTS, CONNECT, PROJECT, SendIds, uuid_in, zone_of
from apps.workplace.picker import DEFAULT, NO_PROJECT, picker_for
from apps.workplace.sidebar import Place, conversation_rows
from apps.workplace.views.conversations import render_conversation
from apps.workplace.views.notifications import news_for, questions_for
from apps.workplace.views.shell import (
    is_htmx,
    member_view,
    render_fragment,
    render_page,
)
from apps.workplace.views.tasks import tasks_of
from apps.workspaces.models import Membership

SUMMARY_ROWS = 4


@login_required
@require_safe
def home(request: HttpRequest) -> HttpResponse:
    members = list(Membership.objects.of(cast(User, request.user)))
    if not members:
        return render(request, "workplace/no_workspace.html")
    # The page's script keeps this cookie for as long as a conversation is what is open.
    if left_open := uuid_in(request.COOKIES.get("open_conversation")):
        for member in members:
            if Interaction.objects.visible_to(member).filter(pk=left_open).exists():
                return redirect("conversation", member.workspace.name, left_open)
    return _default_dashboard(request, members[0])


@member_view
@require_safe
def workspace_home(request: HttpRequest, member: Membership) -> HttpResponse:
    return _default_dashboard(request, member)


def _default_dashboard(request: HttpRequest, member: Membership) -> HttpResponse:
    if default := Dashboard.objects.visible_to(member).first():
        query = {"project": request.GET["project"]} if "project" in request.GET else None
        return redirect(
            reverse("dashboard", args=[member.workspace.name, default.name], query=query)
        )
    return render_page(request, member, "dashboard.html", {"section": "home", **_summaries(member)})


@member_view
@require_safe
def dashboard(request: HttpRequest, member: Membership, dashboard: str) -> HttpResponse:
    dashboards = Dashboard.objects.visible_to(member)
    current = get_object_or_404(dashboards, name=dashboard)
    placed: dict[str, list[Any]] = {role: [] for role in PlacementRole.values}
    for placement in current.placements.published():
        placed[placement.role].append(placement.entry.live)
    primary = next(iter(placed[PlacementRole.PRIMARY]), None)
    if is_htmx(request):
        # The composer is not replaced under someone who may be typing in it.
        is_outdated = request.GET.get("primary", "") != (str(primary.pk) if primary else "")
        offers = {"placed": placed, "is_outdated": is_outdated}
        return render_fragment(request, member, "dashboard.html#offers", offers)
    context = {
        "section": "home",
        "dashboard": current,
        "dashboards": dashboards,
        "placed": placed,
        **_summaries(member),
        **(_composer(member, primary, request.GET.get("project")) if primary else {}),
    }
    return render_page(request, member, "dashboard.html", context, entry=primary)


def _summaries(member: Membership) -> dict[str, Any]:
    """The Workspace's work, whichever Dashboard is open. Each is read only if it is drawn."""
    return {
        "latest": conversation_rows().newest_for(member)[:SUMMARY_ROWS],
        "tasks": tasks_of(member)[:SUMMARY_ROWS],
        "questions": questions_for(member)[:SUMMARY_ROWS],
        "news": news_for(member).filter(read_at=None)[:SUMMARY_ROWS],
    }


@member_view
@require_safe
def summary(request: HttpRequest, member: Membership, part: str) -> HttpResponse:
    return render_fragment(request, member, f"dashboard.html#{part}", _summaries(member))


@member_view
@require_http_methods(["GET", "HEAD", "POST"])
def entry(request: HttpRequest, member: Membership, namespace: str, entry: str) -> HttpResponse:
    version = entries_offered_to(member).filter(namespace=namespace, name=entry).first()
    if version is None:
        raise NotFound(_("This kind of request is no longer offered here."))
    if request.method == "POST":
        return _submit(request, member, version)
    context = _composer(member, version, request.GET.get("project"))
    return render_page(request, member, "entry.html", context, entry=version)


def _submit(request: HttpRequest, member: Membership, version: EntryVersion) -> HttpResponse:
    form, ids = _entry_form(version, request.POST), SendIds(request.POST)
    with timezone.override(zone_of(request.POST)):
        form.full_clean()
    target = request.POST.get(PROJECT, NO_PROJECT)
    if not ids.is_valid():
        ids = SendIds()
        form.add_error(None, _("This form was out of date. Send it again."))
    elif form.is_valid():
        try:
            project = _project_for(request, member, version, ids)
            target = str(project.pk) if project else target
            opening = start_conversation(
                member,
                version.namespace,
                version.name,
                form.submitted(),
                attachments=request.POST.getlist(ATTACHMENTS),
                project_id=project.pk if project else None,
                interaction_id=ids.cleaned_data["interaction"],
                message_id=ids.cleaned_data["message"],
            )
            return _open(request, member, opening.interaction)
        except IdInUse:
            ids = SendIds()
            form.add_error(None, _("Your earlier text was sent. Send again to add this one."))
        except NotFound:
            form.add_error(None, _("This kind of request is no longer offered here."))
        except Refusal as refusal:
            for field, faults in refusal.errors.items() or [("", [str(refusal)])]:
                form.add_error(field if field in form.fields else None, " ".join(faults))
    context = _composer(member, version, target, form, ids)
    if is_htmx(request):
        return render_fragment(request, member, "_entry_form.html", context, 422)
    return render_page(request, member, "entry.html", context, entry=version, status=422)


def _project_for(
    request: HttpRequest, member: Membership, version: EntryVersion, ids: SendIds
) -> Project | None:
    if (target := request.POST.get(PROJECT, NO_PROJECT)) == NO_PROJECT:
        return None
    is_default, fresh_id = target == DEFAULT, ids.cleaned_data["project"]
    connects = version.project_mode == "required" if is_default else CONNECT in request.POST
    try:
        return project_for_request(
            member,
            uuid_in(target) or fresh_id,
            is_default=is_default,
            connecting=version.resource_id if connects else None,
        )
    except NotFound:
        raise Conflict(_("That Project is no longer there. Choose another.")) from None


def _open(request: HttpRequest, member: Membership, interaction: Interaction) -> HttpResponse:
    address = reverse("conversation", args=[member.workspace.name, interaction.pk])
    if not is_htmx(request):
        return redirect(address)
    # Drawn into the open page, whose socket is already listening for the reply.
    response = render_conversation(request, member, interaction, {"frame": "workplace/_swap.html"})
    return trigger_client_event(retarget(push_url(response, address), "#app"), "sent")


def _entry_form(version: EntryVersion, data: Any = None) -> EntryForm:
    return EntryForm(version.spec.presentation, data, auto_id="field-%s")


def _composer(
    member: Membership,
    version: EntryVersion,
    target: str | None,
    form: EntryForm | None = None,
    ids: SendIds | None = None,
) -> dict[str, Any]:
    ids, picker = ids or SendIds(), picker_for(member, version, target)
    draft = str(ids["interaction"].value()) if member.may_run_work else ""
    return {
        "entry": version,
        "form": _entry_form(version) if form is None else form,
        "ids": ids,
        "picker": picker,
        "place": Place(project=picker["chosen"].value, draft=draft),
    }
