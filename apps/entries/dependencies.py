"""What published Entries stand on, which no door may delete."""

from typing import Any

from django.db.models import Model, Q, QuerySet
from django.db.models.signals import post_delete, pre_delete
from django.dispatch import receiver

from apps.agents.models import Agent, ModelProvider
from apps.core.errors import Conflict
from apps.entries.models import Entry
from apps.files.actions.storing import discard_files
from apps.flows.actions.publishing import SYSTEM_PREFIX
from apps.flows.models import Flow, FlowVersion, ToolPin
from apps.tools.models import Tool, ToolProvider

_PINNED_AS: dict[type[Model], str] = {
    Flow: "flow",
    Agent: "pins__agent_version__agent",
    ModelProvider: "pins__agent_version__provider",
    Tool: "tool_pins__tool",
    ToolProvider: "tool_pins__tool__provider",
}


def entries_using(resource: Model | None) -> QuerySet[Entry]:
    if resource is None or type(resource) not in _PINNED_AS:
        return Entry.objects.none()
    versions = FlowVersion.objects.filter(**{_PINNED_AS[type(resource)]: resource})
    using = Q(live__flow_version__in=versions) | Q(live__continuation__in=versions)
    return Entry.objects.filter(using).order_by("namespace", "name")


def live_tool_pins() -> QuerySet[ToolPin]:
    flows, continuations = (
        Entry.objects.values(f"live__{way}") for way in ("flow_version", "continuation")
    )
    return ToolPin.objects.filter(Q(flow_version__in=flows) | Q(flow_version__in=continuations))


@receiver(pre_delete, sender=Agent)
@receiver(pre_delete, sender=Flow)
@receiver(pre_delete, sender=ModelProvider)
@receiver(pre_delete, sender=Tool)
def require_unused(instance: Model, **signal: Any) -> None:
    if isinstance(instance, Flow) and instance.is_system:
        name = instance.name.removeprefix(SYSTEM_PREFIX)
        if agent := Agent.objects.filter(namespace=instance.namespace, name=name).first():
            raise Conflict(f"'{instance}' is a system Flow. It goes when Agent '{agent}' does.")
    if names := ", ".join(f"'{entry}'" for entry in entries_using(instance)):
        kind = type(instance).__name__
        raise Conflict(f"{kind} '{instance}' is used by the published Entry {names}.")


@receiver(post_delete, sender=Agent)
def _delete_system_flow(instance: Agent, **signal: Any) -> None:
    Flow.objects.filter(namespace=instance.namespace, name=SYSTEM_PREFIX + instance.name).delete()


@receiver(pre_delete, sender=Entry)
def _discard_files(instance: Entry, **signal: Any) -> None:
    discard_files(instance.scope.files)


def dependencies_of(entry: Entry) -> dict[str, Any]:
    """The draft's binding, and what the published version resolved its own to."""
    found: dict[str, Any] = {
        "id": entry.resource_id,
        "binding": {"namespace": entry.namespace} | entry.spec.binding.as_json(),
        "version": None,
        "resolvedTarget": None,
        "continuationTarget": None,
    }
    if live := entry.live:
        found |= {"version": live.number, "resolvedTarget": _flow(live.flow_version)}
        found["continuationTarget"] = live.continuation and _flow(live.continuation)
    return found


def _flow(version: FlowVersion) -> dict[str, Any]:
    return {
        "flowResourceId": version.name,
        "namespace": version.namespace,
        "version": version.number,
        "isSystem": version.name.startswith(SYSTEM_PREFIX),
        "agents": [
            {
                "id": agent.resource_id,
                "version": agent.number,
                "model": agent.model_settings["model"]["name"] if agent.model_settings else None,
            }
            for agent in version.pinned.values()
        ],
        "tools": sorted(version.pinned_tools),
    }
