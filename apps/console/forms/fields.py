"""Fields whose value in a definition is not what is typed. `shown` goes the other way."""

import json
from collections import Counter
from collections.abc import Iterable
from typing import Any

from django import forms

from apps.core.definitions import split_id
from apps.core.resources import Resource
from apps.entries.forms import TextField


def text(label: str, help_text: str = "", *, rows: int = 0, **options: Any) -> forms.Field:
    attrs = {"dir": "auto", **options.pop("attrs", {})}
    widget = forms.Textarea({**attrs, "rows": rows}) if rows else forms.TextInput(attrs)
    options = {"required": False, "strip": not rows, **options}
    return TextField(label=label, help_text=help_text, widget=widget, **options)


def switch(label: str, help_text: str = "", *, initial: bool = False) -> forms.Field:
    return forms.BooleanField(label=label, help_text=help_text, initial=initial, required=False)


def choice(label: str, help_text: str = "", /, **words: str) -> forms.Field:
    """The first is the default."""
    return forms.ChoiceField(label=label, help_text=help_text, choices=list(words.items()))


def choices_of(resources: Iterable[Resource], prefix: str = "") -> list[tuple[str, str]]:
    named = sorted((r.display_name.casefold(), r.resource_id, r.display_name) for r in resources)
    # The identifier is added only where the name alone would not tell two apart.
    uses = Counter(folded for folded, _, _ in named)
    return [(prefix + pk, name if uses[key] == 1 else f"{name} ({pk})") for key, pk, name in named]


class Reference(forms.ChoiceField):
    """Names a resource. Its choices read `namespace/name`, after `kind:` if it has kinds."""

    owner_namespace = ""

    def __init__(self, name_key: str = "name", **options: Any) -> None:
        super().__init__(**options)
        self._name_key = name_key

    def shown(self, ref: dict[str, Any]) -> str:
        kind = f"{ref['kind']}:" if "kind" in ref else ""
        return f"{kind}{ref.get('namespace', self.owner_namespace)}/{ref[self._name_key]}"

    def clean(self, value: Any) -> dict[str, str] | None:
        if not (chosen := super().clean(value)):
            return None
        kind, _, resource_id = chosen.rpartition(":")
        namespace, name = split_id(resource_id)
        return {self._name_key: name, "namespace": namespace} | ({"kind": kind} if kind else {})


class References(forms.MultipleChoiceField):
    """Several resources, each with a box to tick."""

    widget = forms.CheckboxSelectMultiple

    def clean(self, value: Any) -> list[dict[str, str]]:
        named = map(split_id, super().clean(value))
        return [{"name": name, "namespace": namespace} for namespace, name in named]


class Lines(TextField):
    """A list, one item to a line."""

    widget = forms.Textarea({"rows": 4})

    def shown(self, items: list[Any]) -> str:
        return "\n".join(items)

    def clean(self, value: Any) -> Any:
        return [line.strip() for line in super().clean(value).splitlines() if line.strip()] or None


class Options(Lines):
    def shown(self, items: list[Any]) -> str:
        return "\n".join(
            " | ".join(filter(None, [o["value"].replace(" | ", " || "), o["label"]])) for o in items
        )

    def clean(self, value: Any) -> Any:
        parts = (line.partition(" | ") for line in super().clean(value) or ())
        return [
            {"value": value.strip().replace(" || ", " | "), "label": label.strip()}
            for value, _, label in parts
        ]


class Schema(forms.JSONField):
    def prepare_value(self, value: Any) -> Any:
        if isinstance(value, dict):
            return json.dumps(value, indent=2, ensure_ascii=False)
        return "" if value is None else super().prepare_value(value)
