from django.db import transaction

from apps.agents.definitions import AgentDefinition, ProfileDefinition, ProviderDefinition
from apps.agents.keys import seal
from apps.agents.models import DEFAULT_PROFILE, Agent, AgentVersion, ModelProfile, ModelProvider
from apps.audit.actions import audit
from apps.core.definitions import DEFAULT_NAMESPACE, Metadata
from apps.core.errors import BadDefinition
from apps.core.resources import Change


@transaction.atomic
def save_provider(
    metadata: Metadata, definition: ProviderDefinition
) -> tuple[ModelProvider, Change]:
    """A stored key is dropped when the address changes, so that it goes to no other server."""
    before = ModelProvider.objects.filter(namespace=metadata.namespace, name=metadata.name).first()
    moved = before is not None and before.spec.address != definition.address
    return ModelProvider.store(metadata, definition, **({"sealed_key": ""} if moved else {}))


@transaction.atomic
def set_provider_key(provider: ModelProvider, key: str) -> None:
    """An empty key removes the stored one."""
    provider.sealed_key = seal(key) if key else ""
    provider.save(update_fields=["sealed_key"])
    audit("key stored" if key else "key removed", f"ModelProvider {provider}")


@transaction.atomic
def save_profile(metadata: Metadata, definition: ProfileDefinition) -> tuple[ModelProfile, Change]:
    ref = definition.provider
    provider = ModelProvider.referred_to(ref.namespace or metadata.namespace, ref.name, "provider")
    _refuse_settings_without_effect(provider.spec.provider_type, definition)
    return ModelProfile.store(metadata, definition, provider=provider)


def _refuse_settings_without_effect(provider_type: str, profile: ProfileDefinition) -> None:
    if provider_type == "openai" and profile.generation.top_k is not None:
        raise BadDefinition("OpenAI has no topK setting.", "generation", "topK")
    if provider_type == "anthropic" and profile.generation.seed is not None:
        raise BadDefinition("Anthropic has no seed setting.", "generation", "seed")
    if provider_type == "anthropic" and profile.output.format == "jsonObject":
        raise BadDefinition("Anthropic has no jsonObject format; use jsonSchema.", "output")


@transaction.atomic
def save_agent(metadata: Metadata, definition: AgentDefinition) -> tuple[Agent, Change]:
    profile = None
    if ref := definition.model_profile:
        profile = profile_named(ref.namespace or metadata.namespace, ref.name, "modelProfile")
    return Agent.store(metadata, definition, profile=profile)


def profile_named(namespace: str, name: str, *path: str | int) -> ModelProfile | None:
    """None for the install's default model, which is never frozen."""
    if (namespace, name) == (DEFAULT_NAMESPACE, DEFAULT_PROFILE):
        return None
    return ModelProfile.referred_to(namespace, name, *path)


@transaction.atomic
def freeze_agent(agent: Agent, profile: ModelProfile | None) -> AgentVersion:
    """The version that matches the Agent on this profile now, made if there is none."""
    agent = Agent.objects.select_for_update().get(pk=agent.pk)
    content = {
        "definition": agent.definition,
        "provider_id": profile.provider_id if profile else None,
        "model_settings": profile.spec.settings.as_json() if profile else None,
    }
    versions = list(agent.versions.order_by("-number"))
    for version in versions:
        if all(getattr(version, field) == value for field, value in content.items()):
            return version
    number = versions[0].number + 1 if versions else 1
    return agent.versions.create(
        namespace=agent.namespace, name=agent.name, number=number, **content
    )
