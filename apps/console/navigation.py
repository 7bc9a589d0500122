from typing import Any

from django.contrib.auth.models import Group, User
from django.db.models import Model
from django.http import HttpRequest
from django.urls import reverse
from knox.models import AuthToken

from apps.agents.models import Agent, ModelProfile, ModelProvider
from apps.audit.models import AuditRecord
from apps.dashboards.models import Dashboard
from apps.entries.models import Entry
from apps.flows.models import Flow, FlowRun
from apps.packs.models import Pack
from apps.tools.models import Tool, ToolProvider
from apps.work.models import Task
from apps.workspaces.models import Invitation, Membership, Workspace

_GROUPS: dict[str, list[tuple[type[Model], str, str]]] = {
    "Supervise": [(Task, "Tasks", "checklist"), (FlowRun, "Runs", "history")],
    "Author": [
        (Agent, "Agents", "smart_toy"),
        (Flow, "Flows", "account_tree"),
        (Entry, "Entries", "edit_square"),
        (Dashboard, "Dashboards", "dashboard"),
        (Pack, "Packs", "package_2"),
    ],
    "Models": [(ModelProvider, "Providers", "power"), (ModelProfile, "Profiles", "tune")],
    "Tools": [(ToolProvider, "Tool providers", "dns"), (Tool, "Tools", "build")],
    "People": [
        (Workspace, "Workspaces", "layers"),
        (User, "Users", "person"),
        (Group, "Groups", "group"),
        (Membership, "Memberships", "badge"),
        (Invitation, "Invitations", "link"),
        (AuthToken, "Tokens", "key"),
        (AuditRecord, "Audit log", "receipt_long"),
    ],
}


def console_url(of: Model | type[Model], view: str = "") -> str:
    """A row's page or a model's list, unless another of its views is named."""
    # A template calls a class that it is given, so a blank row stands for its model.
    keys = [of.pk] if isinstance(of, Model) and not of._state.adding else []
    name = (
        f"{of._meta.app_label}_{of._meta.model_name}_{view or ('change' if keys else 'changelist')}"
    )
    return reverse(f"admin:{name}", args=keys)


def sidebar(request: HttpRequest) -> list[dict[str, Any]]:
    from django.contrib.admin import site

    first = [
        {"title": "Home", "icon": "home", "link": reverse("admin:index")},
        {"title": "Workplace", "icon": "arrow_outward", "link": reverse("home"), "active": False},
    ]
    groups: list[dict[str, Any]] = [{"items": first}]
    for title, pages in _GROUPS.items():
        items = [
            {"title": label, "icon": icon, "link": console_url(model)}
            for model, label, icon in pages
            if site.get_model_admin(model).has_view_or_change_permission(request)
        ]
        groups += [{"title": title, "items": items}] if items else []
    return groups
