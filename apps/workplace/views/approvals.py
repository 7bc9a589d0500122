"""The page of one question, for someone who is named for it. It shows nothing else."""

import uuid
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_http_methods
from django_htmx.http import HttpResponseClientRefresh

from apps.core.errors import Invalid
from apps.work.models import PendingAction
from apps.workplace.views.shell import fault_of, is_htmx, member_view, render_fragment, render_page
from apps.workplace.views.writing import answer_as_posted
from apps.workspaces.models import Membership


@member_view
@require_http_methods(["GET", "HEAD", "POST"])
def approval(request: HttpRequest, member: Membership, question: uuid.UUID) -> HttpResponse:
    visible = PendingAction.objects.visible_to(member).prefetch_related("assignees")
    related = ["interaction__starter", "interaction__entry_version"]
    asked = get_object_or_404(visible.select_related(*related), pk=question)
    context: dict[str, Any] = {"section": "notifications", "question": asked}
    if request.method == "POST":
        try:
            answer_as_posted(request, member, asked)
            return HttpResponseClientRefresh() if is_htmx(request) else redirect(request.path)
        except Invalid as refusal:
            context |= {"answer_fault": fault_of(refusal), "answer_typed": request.POST}
            if is_htmx(request):
                return render_fragment(request, member, "_question.html#fault", context, 422)
    context["may_answer"] = PendingAction.objects.open_to(member).filter(pk=question).exists()
    if is_htmx(request):
        return render_fragment(request, member, "approval.html#standing", context)
    status = 422 if "answer_fault" in context else 200
    entry = asked.interaction.entry_version
    return render_page(request, member, "approval.html", context, entry=entry, status=status)
