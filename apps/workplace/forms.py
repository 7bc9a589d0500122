import uuid
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from django import forms
from django.utils.translation import gettext_lazy as _

from apps.entries.forms import TextField
from apps.work.models import PendingAction, QuestionKind

# No Entry field can have a name with a colon in it.
ATTACHMENTS = "page:attachments"
ZONE = "page:zone"
PROJECT = "page:project"
CONNECT = "page:connect"


def zone_of(data: Any) -> ZoneInfo | None:
    try:
        return ZoneInfo(data.get(ZONE, "")[:100])
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return None


def uuid_in(text: str | None) -> uuid.UUID | None:
    try:
        return uuid.UUID(text or "")
    except ValueError:
        return None


class SendIds(forms.Form):
    """Allocated when the page is drawn, so that sending the same form twice sends once."""

    interaction = forms.UUIDField(initial=uuid.uuid4, widget=forms.HiddenInput)
    message = forms.UUIDField(initial=uuid.uuid4, widget=forms.HiddenInput)
    project = forms.UUIDField(initial=uuid.uuid4, widget=forms.HiddenInput)

    def __init__(self, data: Any = None) -> None:
        super().__init__(data, prefix="ids:", auto_id=False)


class FollowUpForm(forms.Form):
    content = TextField(error_messages={"required": _("There is nothing to send yet.")})
    message = forms.UUIDField()


class SearchForm(forms.Form):
    q = forms.CharField(required=False, max_length=200)


class AnswerForm(forms.Form):
    """What is missing is for the action to say, in the words that suit the question."""

    value = TextField(required=False)
    comment = TextField(required=False)

    def values_for(self, question: PendingAction) -> dict[str, Any]:
        value = self.cleaned_data["value"]
        if question.kind in (QuestionKind.CONFIRMATION, QuestionKind.APPROVAL):
            value = {"yes": True, "no": False}.get(value)
        elif question.kind == QuestionKind.CHOICE:
            # By its number, since a browser rewrites the line breaks in a value.
            options = {str(n): option["value"] for n, option in enumerate(question.options)}
            value = options.get(value)
        comment = self.cleaned_data["comment"]
        return {question.field_name: value} | ({"comment": comment} if comment else {})


class ChangeForm(forms.Form):
    title = forms.CharField(required=False, strip=False)
    shared = forms.NullBooleanField()


class ProjectForm(forms.Form):
    """What is missing or too long is for the action to say."""

    name = forms.CharField(required=False)
    path = forms.CharField(required=False, max_length=1000)
    entry = forms.CharField(required=False, max_length=300)
    username = forms.CharField(required=False, max_length=150)
    id = forms.UUIDField(required=False)
