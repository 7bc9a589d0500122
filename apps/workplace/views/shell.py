"""What every page inside a Workspace shares: the membership check and the frame around it."""

import uuid
from collections.abc import Callable
from functools import wraps
from typing import Any, cast

from django.conf import settings
from django.contrib.auth.models import User
from django.contrib.auth.views import redirect_to_login
from django.core.paginator import Page, Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django_htmx.http import HttpResponseClientRefresh, trigger_client_event

from apps.core.errors import Refusal
from apps.entries.models import EntryVersion, stand_in_answers
from apps.workplace.sidebar import Place, sidebar_of
from apps.workplace.views.errors import refused
from apps.workspaces.models import Membership
from apps.workspaces.rates import count_request

View = Callable[..., HttpResponse]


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
            count_request(member.user_id)
            return view(request, member, **arguments)
        except Refusal as refusal:
            return refused(request, refusal)

    return guarded


def page_of(request: HttpRequest, rows: Any, size: int) -> Page[Any]:
    """For a list that grows for ever: it is counted only to one row past the page asked for."""
    asked = request.GET.get("page", "")
    number = max(int(asked), 1) if asked.isdecimal() and len(asked) < 10 else 1
    return Paginator(rows[: number * size + 1], size).get_page(number)


def fault_of(refusal: Refusal) -> str:
    faults = [fault for of_field in refusal.errors.values() for fault in of_field]
    return " ".join(map(str, faults)) or str(refusal)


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
        "offered": entry,
        "new_project_id": uuid.uuid4(),
        "may_adopt": member.is_operator and bool(settings.PROJECT_ROOTS),
        **sidebar_of(member, context.get("place", Place())),
    }
    return render_fragment(request, member, template, frame | context, status)
