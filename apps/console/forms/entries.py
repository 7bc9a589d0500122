"""Entries, Dashboards and Workspaces."""

from contextlib import suppress
from typing import Any

from django import forms

from apps.agents.models import Agent
from apps.console.forms.base import Data, PartForm, ResourceForm
from apps.console.forms.fields import Lines, Options, Reference, choice, choices_of, switch, text
from apps.entries.forms import as_text
from apps.entries.models import Entry
from apps.flows.models import Flow
from apps.workspaces.models import Workspace

ROLES = {"standard": "Standard", "featured": "Featured", "primary": "Primary"}
_TYPES = {
    "text": "One line",
    "prompt": "Prompt",
    "textarea": "Several lines",
    "number": "Number",
    "boolean": "Yes or no",
    "choice": "Choice",
    "multiChoice": "Several choices",
    "date": "Date",
    "dateTime": "Date and time",
    "file": "File",
    "files": "Files",
}
_FIRST_FIELD = {
    "name": "request",
    "type": "prompt",
    "label": "Your request",
    "required": True,
    "role": "primaryInput",
}
_TRUTHS = {"yes": True, "true": True, "no": False, "false": False}


class FieldRow(PartForm):
    noun = "field"

    label = text("Label")
    name = text("Key", required=True)
    type = choice("Type", **_TYPES)
    role = choice("Role", standard="Standard", primaryInput="Primary input")
    required = switch("Required")
    options = Options(label="Options", required=False, help_text="One to a line: value | label")
    description = text("Help text", rows=1)
    placeholder = text("Placeholder")
    default_value = text("Default", rows=1)
    validation__minimum_length = forms.IntegerField(label="Fewest characters", required=False)
    validation__maximum_length = forms.IntegerField(label="Most characters", required=False)
    validation__allowed_extensions = Lines(
        label="File endings", required=False, help_text="One to a line, such as .pdf"
    )

    sections = [
        ("", ["label", "name", "type", "role", "required", "options"]),
        (
            "More",
            [
                *["description", "placeholder", "default_value", "validation__minimum_length"],
                *["validation__maximum_length", "validation__allowed_extensions"],
            ],
        ),
    ]

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        default = self.initial.get("default_value")
        lines = default if isinstance(default, list) else [default]
        self.initial["default_value"] = "\n".join(map(as_text, lines))

    def clean_default_value(self) -> Any:
        typed, kind = self.cleaned_data["default_value"], self.cleaned_data.get("type")
        if kind == "boolean":
            return _TRUTHS.get(typed.strip().lower(), typed)
        if kind == "multiChoice":
            return Lines(required=False).clean(typed)
        if kind == "number":
            for number in (int, forms.FloatField().to_python):
                with suppress(ValueError, forms.ValidationError):
                    return number(typed)
        return typed


class SuggestionRow(PartForm):
    noun = "suggestion"
    sections = [("", ["label", "value"])]

    label = text("Button", required=True)
    value = text("Text that it fills in", rows=1)


def _flows(prefix: str = "") -> list[tuple[str, str]]:
    return choices_of(Flow.objects.filter(is_system=False), prefix)


def _targets() -> list[tuple[str, Any]]:
    agents = choices_of(Agent.objects.all(), "agent:")
    return [("", "Choose an Agent or a Flow"), ("Agents", agents), ("Flows", _flows("flow:"))]


def _shown(label: str) -> forms.Field:
    return choice(label, auto="When useful", visible="Always", hidden="Never")


class EntryForm(ResourceForm):
    kind = "Entry"
    lists = [
        ("presentation__fields", FieldRow, "Fields"),
        ("presentation__suggestions", SuggestionRow, "Suggestions"),
    ]

    binding = Reference("resourceId", label="Answered by", choices=_targets)
    workspace_scope__mode = choice(
        "Files that it reads",
        "It always reads a conversation's attachments too.",
        **{
            "none": "Its own",
            "project-preferred": "A connected Project's, or else its own",
            "project-required": "A connected Project's, which it needs",
        },
    )
    presentation__kind = choice("Layout", prompt="A prompt", form="A form")
    presentation__placeholder = text("Placeholder")
    presentation__icon = text("Icon", "The name of a Lucide icon, such as file-text.")
    presentation__allow_attachments = switch("Allow attachments")
    presentation__progress__visibility = choice(
        "Progress", compact="What is happening now", detailed="Every step", hidden="None"
    )
    presentation__participants__visibility = choice(
        "Agents", hidden="Speak with one voice", visible="Are named"
    )
    presentation__task__display = _shown("Task card")
    presentation__results__display = _shown("Results")
    behavior__task_creation_mode = choice(
        "Task", automatic="Always made", onDemand="Made on demand", never="Never made"
    )
    behavior__allow_conversation = switch("Allow follow-ups", initial=True)
    behavior__stream_response = switch("Show the reply as it is written", initial=True)
    behavior__conversation__continuation_target = Reference(
        "flowResourceId",
        label="Follow-ups go to",
        required=False,
        choices=lambda: [("", "The same Agent or Flow"), *_flows()],
    )

    sections = [
        ("", ["display_name", "description", "binding", "workspace_scope__mode"]),
        (
            "Look",
            [
                f"presentation__{key}"
                for key in (
                    *["kind", "placeholder", "icon", "allow_attachments", "progress__visibility"],
                    *["participants__visibility", "task__display", "results__display"],
                )
            ],
        ),
        (
            "Behaviour",
            [
                *["behavior__task_creation_mode", "behavior__conversation__continuation_target"],
                *["behavior__allow_conversation", "behavior__stream_response"],
            ],
        ),
        ("More", ["name", "namespace"]),
    ]

    def stored_rows(self, path: tuple[str, ...]) -> list[Data]:
        is_first = self.resource is None and path[-1] == "fields"
        return [_FIRST_FIELD] if is_first else super().stored_rows(path)


class PlacementRow(PartForm):
    noun = "Entry"
    apart = ("entry",)
    sections = [("", ["entry", "role"])]

    entry = Reference(label="Entry")
    role = choice("Role", **ROLES)

    def __init__(self, *args: Any, entries: list[tuple[str, str]], **options: Any) -> None:
        super().__init__(*args, **options)
        self.fields["entry"].choices = entries  # type: ignore[attr-defined]
        if self.stored:
            self.initial["entry"] = f"{self.stored['namespace']}/{self.stored['name']}"

    def definition(self) -> Data:
        return super().definition() | self.cleaned_data["entry"]


class DashboardForm(ResourceForm):
    kind = "Dashboard"
    lists = [("entries", PlacementRow, "Entries")]
    sections = [
        ("", ["display_name", "workspace", "is_default"]),
        ("More", ["description", "name"]),
    ]

    namespace = None  # type: ignore[assignment]
    workspace = forms.ChoiceField(
        choices=lambda: Workspace.objects.order_by("-is_default", "name").values_list(
            "name", "display_name"
        )
    )
    is_default = switch("Open this Dashboard first")

    def __init__(self, data: Any, resource: Any, *args: Any, **options: Any) -> None:
        placed = Entry.objects.filter(
            placements__dashboard=resource.pk if resource else 0, live=None
        )
        self._entries = choices_of(Entry.objects.exclude(live=None))
        self._entries += [(pk, f"{name}, unpublished") for pk, name in choices_of(placed)]
        super().__init__(data, resource, *args, **options)
        self.fields["workspace"].disabled = resource is not None

    def row_options(self) -> Data:
        return {"entries": self._entries}


class WorkspaceForm(ResourceForm):
    kind = "Workspace"
    sections = [("", ["display_name", "shares_by_default"]), ("More", ["description", "name"])]

    namespace = None  # type: ignore[assignment]
    shares_by_default = switch("Share new conversations with every member")
