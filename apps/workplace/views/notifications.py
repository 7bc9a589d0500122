import uuid
from typing import Any

from django.conf import settings
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe

from apps.work.actions import mail
from apps.work.actions.notifications import read_notifications
from apps.work.models import Assignee, MailOptOut, Notification, PendingAction
from apps.workplace.views.conversations import visible_conversation
from apps.workplace.views.shell import (
    done,
    is_htmx,
    member_view,
    page_of,
    render_fragment,
    render_page,
)
from apps.workspaces.models import Membership

NOTIFICATIONS_PER_PAGE = 30
MAX_QUESTIONS = 100
LATEST_DECISIONS = 10


def questions_for(member: Membership) -> QuerySet[PendingAction]:
    questions = PendingAction.objects.open_to(member).select_related("interaction__starter")
    return questions.order_by("expires_at")


def _decisions_of(member: Membership) -> QuerySet[Assignee]:
    decided = Assignee.objects.of(member).exclude(decided_at=None)
    return decided.select_related("question__interaction__starter").order_by("-decided_at")


def news_for(member: Membership) -> QuerySet[Notification]:
    """Without those about questions: an open one is listed first, and a closed one is no news."""
    news = Notification.objects.visible_to(member).filter(question=None)
    return news.select_related("interaction").order_by("-created_at", "pk")


@member_view
@require_safe
def index(request: HttpRequest, member: Membership) -> HttpResponse:
    page = page_of(request, news_for(member), NOTIFICATIONS_PER_PAGE)
    context: dict[str, Any] = {
        "section": "notifications",
        "questions": questions_for(member)[:MAX_QUESTIONS] if page.number == 1 else [],
        "decisions": _decisions_of(member)[:LATEST_DECISIONS] if page.number == 1 else [],
        "page": page,
        "sends_mail": settings.SENDS_MAIL,
        "wants_mail": settings.SENDS_MAIL and not MailOptOut.objects.filter(user=member.user_id),
    }
    if is_htmx(request):
        return render_fragment(request, member, "notifications.html#list", context)
    return render_page(request, member, "notifications.html", context)


@member_view
@require_POST
def read_all(request: HttpRequest, member: Membership) -> HttpResponse:
    read_notifications(member)
    return done(request, reverse("notifications", args=[member.workspace.name]))


@member_view
@require_POST
def choose_mail(request: HttpRequest, member: Membership) -> HttpResponse:
    mail.choose_mail(member.user, wanted=request.POST.get("wanted") == "yes")
    return done(request, reverse("notifications", args=[member.workspace.name]))


@member_view
@require_POST
def seen(request: HttpRequest, member: Membership, interaction: uuid.UUID) -> HttpResponse:
    read_notifications(member, about=visible_conversation(member, interaction).pk)
    return HttpResponse(status=204)
