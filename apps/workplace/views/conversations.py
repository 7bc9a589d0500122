import uuid
from contextlib import suppress
from typing import Any

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST, require_safe
from django_htmx.http import trigger_client_event

from apps.core.errors import Refusal
from apps.work.actions import conversations as actions
from apps.work.models import Interaction
from apps.workplace import thread
from apps.workplace.forms import FollowUpForm, SearchForm
from apps.workplace.views.shell import conversations_of, is_htmx, member_view, render_page
from apps.workspaces.models import Membership

CONVERSATIONS_PER_PAGE = 30


def _visible(member: Membership, pk: uuid.UUID) -> Interaction:
    conversations = Interaction.objects.visible_to(member).select_related("entry_version")
    return get_object_or_404(conversations, pk=pk)


@member_view
@require_safe
def index(request: HttpRequest, member: Membership) -> HttpResponse:
    search = SearchForm(request.GET)
    found = Interaction.objects.visible_to(member).order_by("-last_activity_at")
    if not search.is_valid():
        found = found.none()
    elif words := search.cleaned_data["q"]:
        found = found.mentioning(words)
    rows = found.values("pk", "title", "status", "last_activity_at")
    page = Paginator(rows, CONVERSATIONS_PER_PAGE).get_page(request.GET.get("page"))
    context = {"section": "conversations", "search": search, "page": page}
    return render_page(request, member, "workplace/conversations.html", context)


@member_view
@require_safe
def recent(request: HttpRequest, member: Membership) -> HttpResponse:
    context = {
        "workspace": member.workspace,
        "recent": conversations_of(member),
        "open_id": request.GET.get("open"),
    }
    return render(request, "workplace/_sidebar.html#recent", context)


@member_view
@require_safe
def conversation(request: HttpRequest, member: Membership, interaction: uuid.UUID) -> HttpResponse:
    return render_conversation(request, member, _visible(member, interaction), {})


def render_conversation(
    request: HttpRequest,
    member: Membership,
    interaction: Interaction,
    extra: dict[str, Any],
    status: int = 200,
) -> HttpResponse:
    context = {
        "section": "conversation",
        "interaction": interaction,
        "open_id": str(interaction.pk),
        "closed_because": actions.follow_up_refusal(member, interaction),
        "message_id": uuid.uuid4(),
        **thread.latest_page(member, interaction),
        **extra,
    }
    template = "workplace/conversation.html"
    entry = interaction.entry_version
    return render_page(request, member, template, context, entry=entry, status=status)


@member_view
@require_safe
def earlier(
    request: HttpRequest, member: Membership, interaction: uuid.UUID, before: int
) -> HttpResponse:
    found = _visible(member, interaction)
    context = {"workspace": member.workspace, "interaction": found}
    context |= thread.page_before(found, before)
    return render(request, "workplace/_thread.html#earlier", context)


@member_view
@require_safe
def since(
    request: HttpRequest, member: Membership, interaction: uuid.UUID, first: int
) -> HttpResponse:
    """The turns from `first` on, so an update's size does not grow with the history."""
    found = _visible(member, interaction)
    context = {"workspace": member.workspace, "interaction": found}
    context |= thread.page_from(member, found, first)
    return render(request, "workplace/_thread.html#update", context)


@member_view
@require_POST
def send(request: HttpRequest, member: Membership, interaction: uuid.UUID) -> HttpResponse:
    found = _visible(member, interaction)
    form = FollowUpForm(request.POST)
    fault, next_id = "", uuid.uuid4()
    if form.is_valid():
        content, message_id = form.cleaned_data["content"], form.cleaned_data["message"]
        try:
            actions.send_message(member, found.pk, content, message_id=message_id)
        except actions.IdInUse:
            fault = _("Your earlier text was sent. Send again to add this one.")
        except Refusal as refusal:
            fault = " ".join(refusal.errors.get("content", [str(refusal)]))
    else:
        fault = " ".join(map(str, form.errors.get("content", [_("Send it again.")])))
    context = {"fault": fault, "message_id": next_id, "typed": request.POST.get("content", "")}
    if not is_htmx(request):
        if fault:
            return render_conversation(request, member, found, context, status=422)
        return redirect("conversation", member.workspace.name, found.pk)
    template = "workplace/conversation.html#send-state"
    response = render(request, template, context, status=422 if fault else 200)
    return response if fault else trigger_client_event(response, "sent")


@member_view
@require_POST
def stop(
    request: HttpRequest, member: Membership, interaction: uuid.UUID, turn: int
) -> HttpResponse:
    found = _visible(member, interaction)
    # The reply ended first, which the refreshed page will show.
    with suppress(actions.NothingToDo):
        actions.stop_reply(member, found.pk, turn=turn)
    return _done(request, member, found)


@member_view
@require_POST
def retry(request: HttpRequest, member: Membership, interaction: uuid.UUID) -> HttpResponse:
    found = _visible(member, interaction)
    with suppress(actions.NothingToDo):
        actions.retry_turn(member, found.pk)
    return _done(request, member, found)


def _done(request: HttpRequest, member: Membership, interaction: Interaction) -> HttpResponse:
    if is_htmx(request):
        return trigger_client_event(HttpResponse(status=204), "changed")
    return redirect("conversation", member.workspace.name, interaction.pk)
