from django.contrib import admin
from django.urls import reverse

from apps.flows.models import FlowRun
from tests.support.people import unique


def test_every_page_opens_without_error(company, ann, open_page):
    ann.start(company.entry, "Hello")
    page = open_page("/console/", company.person(admin=True))
    for model in admin.site._registry:
        name = f"admin:{model._meta.app_label}_{model._meta.model_name}"
        assert page.goto(company.url + reverse(f"{name}_changelist")).ok
        if row := model.objects.last():
            assert page.goto(company.url + reverse(f"{name}_change", args=[row.pk])).ok


def test_a_run_shows_its_cause_and_usage_but_not_what_was_said(company, ann):
    conversation = ann.start(company.entry, f"FAIL401x1 SAY {(secret := unique())}")
    conversation.post("retry")
    runs = FlowRun.objects.filter(execution__interaction=conversation.settle().id)
    client = company.person(admin=True).django_client()
    failed, completed = (
        client.get(reverse("admin:flows_flowrun_change", args=[run.pk])).text
        for run in runs.order_by("created_at")
    )
    assert "status_code: 401" in failed
    assert "openai-compatible:stub" in completed
    assert secret not in failed + completed


def test_a_member_is_added_and_removed_and_a_token_revoked(company, ann):
    client = company.person(admin=True).django_client()
    membership = ann.user.memberships.get()
    client.post(reverse("admin:workspaces_membership_delete", args=[membership.pk]), {"post": "y"})
    assert ann.get("tasks").status_code == 404

    place = {"workspace": company.workspace.pk, "user": ann.user.pk, "role": "viewer"}
    client.post(reverse("admin:workspaces_membership_add"), place)
    assert ann.get("tasks").status_code == 200

    token = ann.user.auth_token_set.get()
    client.post(reverse("admin:knox_authtoken_delete", args=[token.pk]), {"post": "y"})
    assert ann.get("tasks").status_code == 401


def test_deleting_a_user_names_none_of_their_conversations(company, ann):
    ann.start(company.entry, secret := unique())
    client = company.person(admin=True).django_client()
    page = client.get(reverse("admin:auth_user_delete", args=[ann.user.pk]))
    assert (page.status_code, secret in page.text) == (200, False)


def test_only_staff_get_in(ann):
    assert ann.django_client().get("/console/", follow=True).status_code == 403
