"""Entries, Dashboards and Workspaces."""

from contextlib import suppress
from types import SimpleNamespace
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.paginator import Paginator
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.loader import render_to_string
from unfold.decorators import display

from apps.console.actions import place_entry
from apps.console.admin.base import Context, number_in
from apps.console.admin.resources import ResourceAdmin, state_of
from apps.console.diffs import differences
from apps.console.forms.entries import ROLES, DashboardForm, EntryForm, WorkspaceForm
from apps.console.forms.fields import choice
from apps.console.navigation import console_url
from apps.core.errors import Conflict, Forbidden, Invalid, Refusal
from apps.core.text import make_storable
from apps.dashboards.models import Dashboard
from apps.entries import forms as workplace_forms
from apps.entries.actions import (
    add_entry_file,
    publish_entry,
    remove_entry_file,
    rollback_entry,
    unpublish_entry,
)
from apps.entries.changes import digest_of_pins, parts_if_published, parts_of
from apps.entries.dependencies import dependencies_of
from apps.entries.models import Entry, EntryVersion
from apps.packs.documents import ManifestError
from apps.packs.kinds import label_of
from apps.packs.manifests import Manifest
from apps.workspaces.models import Membership, Workspace

LISTED_VERSIONS = 20


class PreviewingAdmin(ResourceAdmin):
    """Shows what is in the form, saved or not, through the Workplace's own templates."""

    list_routes = {"preview": ("POST", "view_or_change")}

    def preview(self, request: HttpRequest) -> HttpResponse:
        resource, typed = self.row(request, request.GET.get("of") or None), request.POST.copy()
        typed["name"] = "preview"
        form = self.editor(typed, resource, request.user)
        if not form.is_valid():
            raise Invalid("The preview appears once the required fields are filled in.")
        try:
            context = self.previewed(form.manifest())
        except ManifestError as error:
            raise Invalid(getattr(error.faults[0], "cause", error)) from None
        context |= {"member": Membership(), "workspace": Workspace(name="preview")}
        if entry := context["entry"]:
            context["form"] = workplace_forms.EntryForm(entry.spec.presentation)
        page = render_to_string("console/preview.html", context | {"csrf_token": "NOTPROVIDED"})
        return self.fragment(request, "_preview.html", {"page": str(page)})

    def previewed(self, manifest: Manifest) -> Context:
        raise NotImplementedError


class PlacingForm(forms.Form):
    dashboard = forms.ModelChoiceField(
        Dashboard.objects.select_related("workspace").order_by("workspace__name", "-is_default"),
        empty_label=None,
    )
    role = choice("Role", **ROLES)

    def __init__(self, data: Any = None) -> None:
        super().__init__(data, label_suffix="", auto_id="place-%s")
        field: Any = self.fields["dashboard"]
        field.label_from_instance = lambda board: f"{board.workspace} / {board}"


@admin.register(Entry)
class EntryAdmin(PreviewingAdmin):
    editor = EntryForm
    template = "entry.html"
    publishes = True
    list_display = ["title", "identifier", "state", "version", "shown_on"]
    list_per_page = 25
    row_routes = {
        **dict.fromkeys(
            ["publish", "unpublish", "rollback", "place", "upload", "discard"], ("POST", "change")
        ),
        "compare": ("GET", "view_or_change"),
    }

    def get_queryset(self, request: HttpRequest) -> QuerySet[Entry]:
        entries = Entry.objects.select_related("live__flow_version").order_by(*self.ordering)
        return entries.prefetch_related("placements__dashboard__workspace")

    @display(label={"Live": "success", "Changed": "info"})
    def state(self, entry: Entry) -> str:
        return state_of(entry)

    def version(self, entry: Entry) -> int | None:
        return entry.live.number if entry.live else None

    def shown_on(self, entry: Entry) -> str:
        return ", ".join(str(placement.dashboard) for placement in entry.placements.all())

    def previewed(self, manifest: Manifest) -> Context:
        draft = {"spec": manifest.definition, "namespace": "default", "name": "preview"}
        title = manifest.definition.display_name
        return {
            "entry": SimpleNamespace(**draft),
            "title": title,
            "lead": manifest.definition.description,
        }

    def panels(self, request: HttpRequest, resource: Any) -> Context:
        if resource is None:
            return {}
        versions = resource.versions.select_related("flow_version").order_by("-number")
        flow = resource.live and resource.live.flow_version.flow
        context = {
            "state": state_of(resource),
            "dependencies": dependencies_of(resource),
            "versions": Paginator(versions, LISTED_VERSIONS).get_page(request.GET.get("page")),
            "flow_ahead": flow if flow and flow.has_unpublished_edits else None,
            "placing": PlacingForm(),
            "files": resource.scope.files.order_by("path"),
        }
        try:
            pending = parts_if_published(resource)
        except Refusal as refusal:
            return context | {"obstacle": refusal}
        changes = differences(parts_of(resource.live), pending) if resource.live else []
        return context | {"changes": changes, "reviewed": digest_of_pins(pending)}

    def pins_of(self, resource: Any) -> str:
        with suppress(Refusal):
            return digest_of_pins(parts_if_published(resource), "Entry") if resource else ""
        return ""

    def publish_saved(self, request: HttpRequest, resource: Any) -> None:
        version, changed = publish_entry(resource)
        outcome = "is published as" if changed else "is up to date at"
        messages.success(request, f"{version.display_name} {outcome} version {version.number}.")

    @transaction.atomic
    def publish(self, request: HttpRequest, entry: Entry) -> HttpResponse:
        entry = Entry.objects.select_for_update().get(pk=entry.pk)
        if request.POST.get("reviewed") != digest_of_pins(parts_if_published(entry)):
            raise Conflict("Something changed after you opened this page. Review it again.")
        self.publish_saved(request, entry)
        return redirect(console_url(entry))

    def unpublish(self, request: HttpRequest, entry: Entry) -> HttpResponse:
        unpublish_entry(entry)
        messages.success(request, "It is no longer offered. Work in progress finishes.")
        return redirect(console_url(entry))

    def rollback(self, request: HttpRequest, entry: Entry) -> HttpResponse:
        version = rollback_entry(entry, number_in(request.POST, "number"))
        messages.success(request, f"Version {version.number} is live. The draft is as it was.")
        return redirect(console_url(entry))

    def compare(self, request: HttpRequest, entry: Entry) -> HttpResponse:
        versions = list(entry.versions.filter(number=number_in(request.GET, "number")))
        before = parts_of(entry.live) if entry.live else {}
        changes = [change for one in versions for change in differences(before, parts_of(one))]
        return self.fragment(request, "_diff.html", {"changes": changes})

    def upload(self, request: HttpRequest, entry: Entry) -> HttpResponse:
        if not (chosen := request.FILES.getlist("files")):
            raise Invalid("Choose the files first.")
        for content in chosen:
            messages.success(request, f"Added {add_entry_file(entry, content).name}.")
        return redirect(console_url(entry))

    def discard(self, request: HttpRequest, entry: Entry) -> HttpResponse:
        for file in entry.scope.files.filter(path=make_storable(request.POST.get("path", ""))):
            remove_entry_file(entry, file)
        return redirect(console_url(entry))

    def place(self, request: HttpRequest, entry: Entry) -> HttpResponse:
        if not request.user.has_perm("dashboards.change_dashboard"):
            raise Forbidden("This takes the permission to change Dashboards.")
        if not (form := PlacingForm(request.POST)).is_valid():
            raise Invalid("Choose a Dashboard and a role.")
        place_entry(entry, **form.cleaned_data)
        messages.success(request, f"It is on {label_of(form.cleaned_data['dashboard'])}.")
        return redirect(console_url(entry))


@admin.register(Dashboard)
class DashboardAdmin(PreviewingAdmin):
    editor = DashboardForm
    template = "dashboard.html"
    list_display = ["title", "identifier", "is_default"]
    list_select_related = ["workspace"]
    search_fields = ["name", "display_name"]
    ordering = ["workspace__name", "name"]

    def previewed(self, manifest: Manifest) -> Context:
        placed: dict[str, list[EntryVersion]] = {role: [] for role in ROLES}
        wanted = manifest.definition.as_json()["entries"]
        live = Entry.objects.filter(name__in=[one["name"] for one in wanted]).select_related("live")
        versions = {entry.resource_id: entry.live for entry in live}
        for one in wanted:
            if version := versions.get(f"{one['namespace']}/{one['name']}"):
                placed[one["role"]].append(version)
        primary = next(iter(placed["primary"]), None)
        lead = primary.spec.description if primary else manifest.definition.description
        return {"entry": primary, "placed": placed, "title": "What do you need done?", "lead": lead}


@admin.register(Workspace)
class WorkspaceAdmin(ResourceAdmin):
    editor = WorkspaceForm
    template = "workspace.html"
    list_display = ["title", "name", "is_default", "shares_by_default"]
    search_fields = ["name", "display_name"]
    ordering = ["name"]
