from django.db import transaction

from apps.agents.definitions import AgentDefinition, ProfileDefinition, ProviderDefinition
from apps.agents.models import DEFAULT_PROFILE, Agent, AgentVersion, ModelProfile, ModelProvider
from apps.core.definitions import DEFAULT_NAMESPACE, Metadata
from apps.core.errors import BadDefinition, Unsupported
from apps.core.resources import Change


@transaction.atomic
def save_provider(
    metadata: Metadata, definition: ProviderDefinition
) -> tuple[ModelProvider, Change]:
    return ModelProvider.store(metadata, definition)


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
        named = (ref.namespace or metadata.namespace, ref.name)
        if named != (DEFAULT_NAMESPACE, DEFAULT_PROFILE):
            profile = ModelProfile.referred_to(*named, "modelProfile")
    return Agent.store(metadata, definition, profile=profile)


@transaction.atomic
def freeze_agent(agent: Agent) -> AgentVersion:
    """The version that matches the Agent and its profile now, made if there is none."""
    agent = Agent.objects.select_for_update().get(pk=agent.pk)
    if agent.spec.tools:
        raise Unsupported(f"tools, which Agent '{agent}' names")
    content = {
        "definition": agent.definition,
        "provider_id": agent.profile.provider_id if agent.profile else None,
        "model_settings": agent.profile.spec.settings.as_json() if agent.profile else None,
    }
    latest = agent.versions.order_by("number").last()
    if latest and all(getattr(latest, field) == value for field, value in content.items()):
        return latest
    number = latest.number + 1 if latest else 1
    return agent.versions.create(
        namespace=agent.namespace, name=agent.name, number=number, **content
    )
