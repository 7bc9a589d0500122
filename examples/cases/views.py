import uuid
from typing import Any, cast

from django import forms
from django.contrib.auth.decorators import login_required
from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from apps.workspaces.models import Membership, Role
from examples.cases.models import Case


class CaseForm(forms.ModelForm):
    class Meta:
        model = Case
        fields = ["name", "team", "archived"]
        widgets = {"team": forms.CheckboxSelectMultiple}

    def __init__(self, data: Any, case: Case) -> None:
        super().__init__(data, instance=case, label_suffix="")
        team: Any = self.fields["team"]
        team.queryset = User.objects.filter(memberships__workspace=case.workspace).exclude(
            pk=case.owner_id
        )


@login_required
def cases(request: HttpRequest, pk: uuid.UUID | None = None) -> HttpResponse:
    """Lists the user's cases, and edits one of their own or a new one. Saving again retries."""
    user = cast(User, request.user)
    member = get_object_or_404(Membership.objects.of(user).exclude(role=Role.VIEWER)[:1])
    new = Case(owner=user, workspace=member.workspace)
    form = CaseForm(request.POST or None, get_object_or_404(Case, pk=pk, owner=user) if pk else new)
    if form.is_valid():
        # The Project is synchronised at the commit, by when the team is saved too.
        with transaction.atomic():
            form.save()
        return redirect("cases")
    listed = (
        Case.objects.filter(Q(owner=user) | Q(team=user)).distinct().select_related("workspace")
    )
    return render(
        request, "cases/cases.html", {"cases": listed.order_by("name"), "form": form, "pk": pk}
    )
