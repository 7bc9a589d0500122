"""What every page inside a Workspace shares: the membership check and the frame around it."""

from collections.abc import Callable
from functools import wraps
from typing import Any, cast

from django.conf import settings
from django.contrib.auth.models import User
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django_htmx.http import HttpResponseClientRefresh, trigger_client_event

from apps.core.errors import Refusal
from apps.entries.models import EntryVersion, stand_in_answers
from apps.work.models import Interaction, Notification, PendingAction
from apps.workplace.views.errors import refused
from apps.workspaces.models import Membership

View = Callable[..., HttpResponse]

RECENT_CONVERSATIONS = 30


def is_htmx(request: HttpRequest) -> bool:
    return "HX-Request" in request.headers


def member_view(view: View) -> View:
    """Calls `view(request, member, ...)`. To anyone else the Workspace does not exist."""

    @never_cache
    @wraps(view)
    def guarded(request: HttpRequest, workspace: str, **arguments: Any) -> HttpResponse:
        if not request.user.is_authenticated:
            if is_htmx(request):
                # Reloading leads to the sign-in page and back here, where the draft is kept.
                return HttpResponseClientRefresh()
            return redirect_to_login(request.get_full_path())
        member = get_object_or_404(Membership.objects.of(request.user), workspace__name=workspace)
        try:
            return view(request, member, **arguments)
        except Refusal as refusal:
            return refused(request, refusal)

    return guarded


def conversations_of(member: Membership) -> Any:
    conversations = Interaction.objects.visible_to(member).order_by("-last_activity_at")
    return conversations.values(
        "pk", "title", "status", "starter_id", "last_activity_at", "task__status"
    )


def sidebar_of(member: Membership) -> dict[str, Any]:
    return {
        "recent": conversations_of(member)[:RECENT_CONVERSATIONS],
        "unread_count": Notification.objects.visible_to(member).unread().count(),
        "needed_count": PendingAction.objects.open_to(member).count(),
    }


def render_fragment(
    request: HttpRequest,
    member: Membership,
    template: str,
    context: dict[str, Any],
    status: int = 200,
) -> HttpResponse:
    context = {"member": member, "workspace": member.workspace, **context}
    return render(request, f"workplace/{template}", context, status=status)


def done(request: HttpRequest, address: str) -> HttpResponse:
    """After a change: htmx refetches what is open, and a plain form goes to `address`."""
    if is_htmx(request):
        return trigger_client_event(HttpResponse(status=204), "changed")
    return redirect(address)


def render_page(
    request: HttpRequest,
    member: Membership,
    template: str,
    context: dict[str, Any],
    *,
    entry: EntryVersion | None = None,
    status: int = 200,
) -> HttpResponse:
    """`entry` is the Entry that would answer on this page, if there is one."""
    frame = {
        "memberships": Membership.objects.of(cast(User, request.user)),
        "max_upload_megabytes": settings.MAX_UPLOAD_BYTES // 2**20,
        "stand_in": stand_in_answers(entry),
        **sidebar_of(member),
    }
    return render_fragment(request, member, template, frame | context, status)
