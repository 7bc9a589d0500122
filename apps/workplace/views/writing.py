"""What the starter of a conversation does in it."""

import uuid
from contextlib import suppress

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST
from django_htmx.http import trigger_client_event

from apps.core.errors import Invalid, Refusal
from apps.work.actions import control, conversations, exports, questions
from apps.work.models import PendingAction
from apps.workplace.forms import ATTACHMENTS, AnswerForm, ChangeForm, FollowUpForm
from apps.workplace.views.conversations import render_conversation, visible_conversation
from apps.workplace.views.shell import done, fault_of, is_htmx, member_view, render_fragment
from apps.workspaces.models import Membership

_VERBS = {"pause": control.pause_turn, "resume": control.resume_turn, "retry": control.retry_turn}


def _address(member: Membership, interaction: uuid.UUID) -> str:
    return reverse("conversation", args=[member.workspace.name, interaction])


@member_view
@require_POST
def send(request: HttpRequest, member: Membership, interaction: uuid.UUID) -> HttpResponse:
    found = visible_conversation(member, interaction)
    form, fault = FollowUpForm(request.POST), ""
    if form.is_valid():
        try:
            conversations.send_message(
                member,
                found.pk,
                form.cleaned_data["content"],
                attachments=request.POST.getlist(ATTACHMENTS),
                message_id=form.cleaned_data["message"],
            )
        except conversations.IdInUse:
            fault = _("Your earlier text was sent. Send again to add this one.")
        except Refusal as refusal:
            fault = fault_of(refusal)
    else:
        fault = " ".join(map(str, form.errors.get("content", [_("Send it again.")])))
    context = {"fault": fault, "message_id": uuid.uuid4(), "typed": request.POST.get("content", "")}
    if not is_htmx(request):
        if fault:
            return render_conversation(request, member, found, context, status=422)
        return redirect(_address(member, found.pk))
    template = "conversation.html#send-state"
    response = render_fragment(request, member, template, context, 422 if fault else 200)
    return response if fault else trigger_client_event(response, "sent")


@member_view
@require_POST
def answer(
    request: HttpRequest, member: Membership, interaction: uuid.UUID, question: uuid.UUID
) -> HttpResponse:
    found = visible_conversation(member, interaction)
    asked = get_object_or_404(found.questions, pk=question)
    try:
        answer_as_posted(request, member, asked)
    except Invalid as refusal:
        context = {"answer_fault": fault_of(refusal), "answer_typed": request.POST}
        if is_htmx(request):
            return render_fragment(request, member, "_question.html#fault", context, 422)
        return render_conversation(request, member, found, context, status=422)
    if is_htmx(request):
        return trigger_client_event(HttpResponse(status=204), "sent")
    return redirect(_address(member, found.pk))


def answer_as_posted(request: HttpRequest, member: Membership, asked: PendingAction) -> None:
    form = AnswerForm(request.POST)
    if not form.is_valid():
        raise Invalid.by_field(form.errors)  # type: ignore[arg-type]
    values = form.values_for(asked)
    try:
        questions.answer_question(member, asked.interaction_id, asked.pk, values)
    except questions.QuestionClosed:
        # A double click is no news. Another answer, or none, is shown as the refusal.
        asked.refresh_from_db()
        if not questions.was_answered_with(member, asked, values):
            raise


@member_view
@require_POST
def stop(
    request: HttpRequest, member: Membership, interaction: uuid.UUID, turn: int
) -> HttpResponse:
    # The run ended first, which the refreshed page will show.
    with suppress(control.NothingToDo):
        control.cancel_turn(member, interaction, turn=turn)
    return done(request, _address(member, interaction))


@member_view
@require_POST
def act(
    request: HttpRequest, member: Membership, interaction: uuid.UUID, verb: str
) -> HttpResponse:
    with suppress(control.NothingToDo):
        _VERBS[verb](member, interaction)
    return done(request, _address(member, interaction))


@member_view
@require_POST
def change(request: HttpRequest, member: Membership, interaction: uuid.UUID) -> HttpResponse:
    form = ChangeForm(request.POST)
    if not form.is_valid():
        raise Invalid(_("This title cannot be used."))
    changes = {name: value for name, value in form.cleaned_data.items() if name in request.POST}
    try:
        conversations.update_conversation(member, interaction, **changes)
    except Invalid as refusal:
        raise Invalid(fault_of(refusal)) from None
    return redirect(_address(member, interaction))


@member_view
@require_POST
def delete(request: HttpRequest, member: Membership, interaction: uuid.UUID) -> HttpResponse:
    conversations.delete_conversation(member, interaction)
    return redirect("workspace", member.workspace.name)


@member_view
@require_POST
def save_artifact(
    request: HttpRequest, member: Membership, task: uuid.UUID, artifact: uuid.UUID
) -> HttpResponse:
    project_id = exports.save_to_project(member, task, artifact).scope_id
    if is_htmx(request):
        return render_fragment(request, member, "_artifact.html#saved", {"project_id": project_id})
    return redirect("project", member.workspace.name, project_id)
