import uuid
from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from apps.entries.forms import TextField


class SendIds(forms.Form):
    """Allocated when the page is drawn, so that sending the same form twice sends once."""

    interaction = forms.UUIDField(initial=uuid.uuid4, widget=forms.HiddenInput)
    message = forms.UUIDField(initial=uuid.uuid4, widget=forms.HiddenInput)

    def __init__(self, data: Any = None) -> None:
        # No Entry field can have a name with a colon in it.
        super().__init__(data, prefix="ids:", auto_id=False)


class FollowUpForm(forms.Form):
    content = TextField(error_messages={"required": _("There is nothing to send yet.")})
    message = forms.UUIDField()


class SearchForm(forms.Form):
    q = forms.CharField(required=False, max_length=200)
