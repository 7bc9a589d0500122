"""Providers, model profiles and Agents."""

from typing import Any

from django import forms
from django.contrib.auth.models import User

from apps.agents.actions import set_provider_key
from apps.agents.models import ModelProfile, ModelProvider
from apps.console.forms.base import Data, ResourceForm
from apps.console.forms.fields import (
    Lines,
    Reference,
    References,
    Schema,
    choice,
    choices_of,
    switch,
    text,
)
from apps.packs.documents import ManifestError
from apps.packs.manifests import Manifest
from apps.tools.models import Tool

# Each is a name, a type and an address.
PRESETS = [
    ("OpenAI", "openai", ""),
    ("Anthropic", "anthropic", ""),
    ("Ollama", "ollama", "http://localhost:11434"),
    ("llama.cpp", "openai-compatible", "http://localhost:8080/v1"),
    ("LM Studio", "openai-compatible", "http://localhost:1234/v1"),
    ("Mistral", "openai-compatible", "https://api.mistral.ai/v1"),
    ("OpenRouter", "openai-compatible", "https://openrouter.ai/api/v1"),
    ("Another server", "openai-compatible", ""),
]
_IDENTITY = ["name", "namespace"]


def require_right_to_name_variable(user: User, manifest: Manifest) -> None:
    """Otherwise any of the server's variables could be sent to any address."""
    wanted: Any = manifest.definition
    if user.is_superuser or not wanted.api_key_env:
        return
    before = ModelProvider.objects.filter(**manifest.identity).first()
    if not before or (before.spec.api_key_env, before.spec.address) != (
        wanted.api_key_env,
        wanted.address,
    ):
        cause = "Only a superuser may choose a variable, or the address that it is sent to."
        raise ManifestError(manifest.document.fault(("definition", "apiKeyEnv"), cause))


class ProviderForm(ResourceForm):
    kind = "ModelProvider"
    apart = (*ResourceForm.apart, "key", "forget_key")
    sections = [
        ("", ["display_name", "type", "base_url", "key", "forget_key"]),
        ("More", ["description", "api_key_env", *_IDENTITY]),
    ]

    type = forms.ChoiceField(
        label="Protocol",
        choices=[
            ("openai-compatible", "OpenAI-compatible"),
            ("openai", "OpenAI"),
            ("anthropic", "Anthropic"),
            ("ollama", "Ollama"),
            ("deterministic", "The offline stand-in"),
        ],
    )
    base_url = text("Address", "OpenAI and Anthropic need none.")
    key = forms.RegexField(
        r"\A[!-~]*\Z",
        label="API key",
        required=False,
        strip=True,
        max_length=4000,
        help_text="It is stored encrypted and never shown again. Local servers need none.",
        error_messages={"invalid": "A key has no spaces and no accents. Paste it again."},
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
    )
    forget_key = switch("Remove the stored key")
    api_key_env = text("Key variable", "An environment variable to use in place of a stored key.")

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        if self.resource:
            self.initial["type"] = self.resource.spec.provider_type
        if self.resource and self.resource.sealed_key:
            hint = "A key is stored. Leave this blank to keep it, unless you change the address."
            self.fields["key"].help_text = hint
        else:
            del self.fields["forget_key"]

    def manifest(self) -> Manifest:
        require_right_to_name_variable(self.user, manifest := super().manifest())
        return manifest

    def after_saving(self, resource: Any) -> None:
        if (key := self.cleaned_data["key"]) or self.cleaned_data.get("forget_key"):
            set_provider_key(resource, key)

    def layout(self) -> Any:
        if self.is_bound and self.data.get("key"):
            self.fields["key"].help_text = "Paste the key again: it is never sent back to a page."
        return super().layout()


class ProfileForm(ResourceForm):
    kind = "ModelProfile"

    provider = Reference(label="Provider", choices=lambda: choices_of(ModelProvider.objects.all()))
    model__name = text(
        "Model", "The provider's page lists the models that it serves.", required=True
    )
    context_tokens = forms.IntegerField(
        label="Context size", required=False, help_text="In tokens. Left blank, it is 32,000."
    )
    generation__temperature = forms.FloatField(label="Temperature", required=False)
    generation__max_output_tokens = forms.IntegerField(label="Longest reply", required=False)
    generation__top_p = forms.FloatField(label="Top P", required=False)
    generation__top_k = forms.IntegerField(label="Top K", required=False)
    generation__seed = forms.IntegerField(label="Seed", required=False)
    generation__stop_sequences = Lines(label="Stop sequences", required=False)
    reasoning__mode = choice("Reasoning", automatic="Automatic", enabled="On", disabled="Off")
    reasoning__effort = forms.ChoiceField(
        label="Effort",
        required=False,
        choices=[(word, word.title()) for word in ("", "minimal", "low", "medium", "high")],
    )
    output__format = choice("Format", text="Text", jsonObject="JSON", jsonSchema="JSON by a schema")
    output__json_schema = Schema(label="JSON Schema", required=False)

    sections = [
        ("", ["display_name", "provider", "model__name", "context_tokens"]),
        (
            "Sampling",
            [
                f"generation__{key}"
                for key in (
                    "temperature",
                    "max_output_tokens",
                    "top_p",
                    "top_k",
                    "seed",
                    "stop_sequences",
                )
            ],
        ),
        ("Reasoning", ["reasoning__mode", "reasoning__effort"]),
        ("Output", ["output__format", "output__json_schema"]),
        ("More", ["description", *_IDENTITY]),
    ]


def _profiles() -> list[tuple[str, str]]:
    default = "default/default"
    others = [pair for pair in choices_of(ModelProfile.objects.all()) if pair[0] != default]
    return [("", "The default model"), *others]


class AgentForm(ResourceForm):
    kind = "Agent"
    apart = (*ResourceForm.apart, "tools")
    sections = [
        ("", ["display_name", "instructions", "model_profile", "tools"]),
        ("More", ["description", *_IDENTITY]),
    ]

    instructions = text(
        "Instructions",
        "Say what it does, for whom, and what it must not do.",
        rows=12,
        required=True,
    )
    model_profile = Reference(label="Model", required=False, choices=_profiles)
    tools = References(label="Tools", required=False)

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        refs = self.resource.spec.tools if self.resource else []
        self.initial["tools"] = [ref.resource_id(self.owner_namespace) for ref in refs]
        offered = dict(choices_of(Tool.objects.filter(is_offered=True)))
        gone = {key: f"{key} (not offered)" for key in self.initial["tools"] if key not in offered}
        self.fields["tools"].choices = list((offered | gone).items())  # type: ignore[attr-defined]
        if not offered and not gone:
            del self.fields["tools"]

    def definition(self) -> Data:
        data = super().definition()
        if "tools" in self.changed_data:
            data["tools"] = self.cleaned_data["tools"]
        return data
