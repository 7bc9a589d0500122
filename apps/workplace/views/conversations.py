"""Finding and reading conversations."""

import uuid
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.utils.http import content_disposition_header
from django.utils.text import slugify
from django.views.decorators.http import require_safe

from apps.work.models import Interaction
from apps.workplace import thread
from apps.workplace.export import as_markdown
from apps.workplace.forms import SearchForm, uuid_in
from apps.workplace.sidebar import Place, conversation_rows, sidebar_of
from apps.workplace.views.shell import (
    is_htmx,
    member_view,
    page_of,
    render_fragment,
    render_page,
)
from apps.workspaces.models import Membership

CONVERSATIONS_PER_PAGE = 30
QUICK_RESULTS = 8


def visible_conversation(member: Membership, pk: uuid.UUID) -> Interaction:
    conversations = Interaction.objects.visible_to(member).select_related(
        "entry_version", "task", "project"
    )
    return get_object_or_404(conversations, pk=pk)


@member_view
@require_safe
def index(request: HttpRequest, member: Membership) -> HttpResponse:
    search, found = SearchForm(request.GET), conversation_rows()
    if project := uuid_in(request.GET.get("project")):
        found = found.filter(project=project)
    if not search.is_valid():
        found = found.none()
    elif words := search.cleaned_data["q"]:
        found = found.mentioning(words)
    found = found.newest_for(member)
    if is_htmx(request):
        rows = {"search": search, "rows": found[:QUICK_RESULTS]}
        return render_fragment(request, member, "conversations.html#found", rows)
    page = page_of(request, found, CONVERSATIONS_PER_PAGE)
    context = {"section": "conversations", "search": search, "page": page, "rows": page}
    return render_page(request, member, "conversations.html", context)


@member_view
@require_safe
def recent(request: HttpRequest, member: Membership) -> HttpResponse:
    ids = (str(uuid_in(request.GET.get(key)) or "") for key in ("open", "project", "draft"))
    expanded = request.GET["expanded"].split(",") if "expanded" in request.GET else None
    context = sidebar_of(member, Place(next(ids), next(ids), next(ids), expanded))
    return render_fragment(request, member, "_sidebar.html#recent", context)


@member_view
@require_safe
def conversation(request: HttpRequest, member: Membership, interaction: uuid.UUID) -> HttpResponse:
    return render_conversation(request, member, visible_conversation(member, interaction), {})


def render_conversation(
    request: HttpRequest,
    member: Membership,
    interaction: Interaction,
    extra: dict[str, Any],
    status: int = 200,
) -> HttpResponse:
    context = {
        "section": "conversations",
        "interaction": interaction,
        "place": Place(str(interaction.pk), str(interaction.project_id or "")),
        "message_id": uuid.uuid4(),
        **thread.latest_page(member, interaction),
        **extra,
    }
    entry = interaction.entry_version
    return render_page(request, member, "conversation.html", context, entry=entry, status=status)


@member_view
@require_safe
def earlier(
    request: HttpRequest, member: Membership, interaction: uuid.UUID, before: int
) -> HttpResponse:
    found = visible_conversation(member, interaction)
    context = {"interaction": found, **thread.page_before(found, before)}
    return render_fragment(request, member, "_thread.html#earlier", context)


@member_view
@require_safe
def since(
    request: HttpRequest, member: Membership, interaction: uuid.UUID, first: int
) -> HttpResponse:
    """The turns from `first` on, so an update's size does not grow with the history."""
    found = visible_conversation(member, interaction)
    context = {"interaction": found, **thread.page_from(member, found, first)}
    return render_fragment(request, member, "_thread.html#update", context)


@member_view
@require_safe
def export(request: HttpRequest, member: Membership, interaction: uuid.UUID) -> HttpResponse:
    found = visible_conversation(member, interaction)
    name = f"{slugify(found.title, allow_unicode=True)[:80] or 'conversation'}.md"
    headers = {"Content-Disposition": content_disposition_header(True, name)}
    return HttpResponse(as_markdown(found), "text/markdown; charset=utf-8", headers=headers)
