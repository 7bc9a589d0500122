"""The first steps on a new install."""

from django.contrib.auth import login
from django.contrib.auth.decorators import login_required
from django.contrib.auth.forms import BaseUserCreationForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_safe

from apps.core.errors import Refusal
from apps.workspaces.actions import add_first_administrator
from apps.workspaces.first_administrator import is_valid_link_token


@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def first_administrator(request: HttpRequest) -> HttpResponse:
    if not is_valid_link_token(request.GET.get("token", "")):
        context = {
            "title": _("This link does not work"),
            "advice": _(
                "It works once, and for 24 hours. "
                "While there is no user, the server prints a new one each time it starts."
            ),
        }
        return render(request, "error.html", context, status=404)
    form: BaseUserCreationForm = BaseUserCreationForm(request.POST or None, label_suffix="")
    form.fields["password1"].help_text = _("At least 8 characters, and not a common one.")
    form.fields["username"].help_text = form.fields["password2"].help_text = ""
    if form.is_valid():
        try:
            user = add_first_administrator(
                form.cleaned_data["username"], form.cleaned_data["password1"]
            )
        except Refusal as refusal:
            form.add_error(None, str(refusal))
        else:
            login(request, user)
            return redirect("home")
    return render(request, "account/first_administrator.html", {"form": form})


@login_required
@require_safe
def connect_model(request: HttpRequest) -> HttpResponse:
    return render(request, "workplace/connect_model.html")
