"""Tool providers and their tools."""

from typing import Any

from django import forms
from django.contrib.auth.models import User

from apps.console.forms.base import Data, ResourceForm
from apps.console.forms.fields import Lines, choice, switch, text
from apps.packs.documents import ManifestError
from apps.packs.manifests import Manifest
from apps.tools.models import ToolProvider


def require_right_to_run_program(user: User, manifest: Manifest) -> None:
    """Call before its tools are discovered, which would run it."""
    wanted: Any = manifest.definition
    if user.is_superuser or not wanted.mcp.uses_this_machine:
        return
    before = ToolProvider.objects.filter(**manifest.identity).first()
    if not before or before.spec.mcp != wanted.mcp:
        cause = "Only a superuser may define a program to run, or send a variable to an address."
        raise ManifestError(manifest.document.fault(("definition", "mcp"), cause))


class Variables(Lines):
    def shown(self, items: Any) -> str:
        return "\n".join(own if own == ours else f"{own}={ours}" for own, ours in items.items())

    def clean(self, value: Any) -> Any:
        pairs = (line.partition("=") for line in super().clean(value) or ())
        return {own.strip(): ours.strip() or own.strip() for own, _, ours in pairs}


class ToolProviderForm(ResourceForm):
    kind = "ToolProvider"
    sections = [
        ("", ["display_name", "enabled", "mcp__transport", "mcp__endpoint"]),
        (
            "Program",
            [
                "mcp__command",
                "mcp__arguments",
                "mcp__working_directory",
                "mcp__environment_references",
            ],
        ),
        ("More", ["description", "mcp__token_env", "timeout_seconds", "name", "namespace"]),
    ]

    enabled = switch("Switched on", "Switching it off stops all its tools at once.", initial=True)
    mcp__transport = choice(
        "The MCP server is", streamableHttp="At an address", stdio="A program on this machine"
    )
    mcp__endpoint = text("Address", "Such as https://ledger.example.com/mcp. A program has none.")
    mcp__command = text("Command", "Only a superuser may define a program.")
    mcp__arguments = Lines(label="Arguments", help_text="One to a line.", required=False)
    mcp__working_directory = text("Working directory")
    mcp__environment_references = Variables(
        label="Environment",
        help_text="It gets no other variable. One name to a line, or ITS_NAME=OUR_NAME.",
        required=False,
    )
    mcp__token_env = text("Token variable", "Its value is sent to the address as a Bearer token.")
    timeout_seconds = forms.IntegerField(label="Seconds for one call", initial=60)

    def layout(self) -> Any:
        for section in super().layout():
            is_in_use = section["title"] == "Program" and self["mcp__transport"].value() == "stdio"
            yield section | {"open": section["open"] or is_in_use}

    def manifest(self) -> Manifest:
        require_right_to_run_program(self.user, manifest := super().manifest())
        return manifest


class ToolForm(ResourceForm):
    kind = "Tool"
    sections = [
        (
            "",
            [
                "enabled",
                "safe_to_repeat",
                "requires_approval",
                "approvers__users",
                "approvers__groups",
                "approvers__required",
                "approvers__allow_requester",
            ],
        ),
        ("More", ["display_name", "description"]),
    ]

    description = text("Description", "Models get this in place of the server's.", rows=2)
    enabled = switch("Switched on", "This acts at once, on work in progress too.")
    safe_to_repeat = switch(
        "Safe to repeat",
        "Only if it writes nothing, or honours the idempotency key. A call with no answer is then "
        "sent again without asking anyone.",
    )
    requires_approval = switch("Each call needs approval")
    approvers__users = Lines(
        label="Approvers",
        help_text="User names, one to a line. With no user or group, the requester approves.",
        required=False,
    )
    approvers__groups = Lines(label="Groups of approvers", required=False)
    approvers__required = forms.IntegerField(label="Approvals required", initial=1)
    approvers__allow_requester = switch("The person who asked may be one of them")

    def definition(self) -> Data:
        data = super().definition()
        named = data["approvers"]
        return data if named.get("users") or named.get("groups") else data | {"approvers": None}
