"""An Entry with everything that it pins, as plain data: as it is live, and as it would be."""

import json
from typing import Any

from apps.agents.definitions import AgentDefinition, ModelSettings
from apps.agents.models import Agent, ModelProfile, ModelProvider
from apps.core.text import digest_of
from apps.entries.actions import bound_resource, live_version, resolve_continuation
from apps.entries.definitions import EntryDefinition
from apps.entries.models import Entry, EntryVersion
from apps.flows.actions.publishing import SYSTEM_PREFIX, tools_of, uses_of
from apps.flows.definitions import FlowDefinition
from apps.flows.models import Flow, FlowVersion, ToolPin
from apps.tools.models import Tool

Parts = dict[str, Any]


def parts_of(version: EntryVersion) -> Parts:
    parts = {"Entry": version.spec.as_written()}
    for flow in filter(None, [version.flow_version, version.continuation]):
        parts |= parts_of_flow(flow)
    return parts


def parts_if_published(entry: Entry) -> Parts:
    """Raises `BadDefinition` where publishing would."""
    draft = EntryDefinition.model_validate(entry.spec.content())
    parts, bound = {"Entry": draft.as_written()}, bound_resource(entry.namespace, draft)
    if isinstance(bound, Agent):
        parts[f"Agent {bound}"] = _on_profile(bound, bound.profile)
        parts |= _tools(tools_of(bound))
    else:
        parts |= _refreshed(live_version(bound, False, ()))
    if continuation := resolve_continuation(entry.namespace, draft, False):
        target = draft.behavior.conversation.continuation_target
        parts |= (
            parts_of_flow(continuation) if target and target.version else _refreshed(continuation)
        )
    return parts


def parts_of_draft(flow: Flow) -> Parts:
    """What publishing the Flow would freeze. Raises `BadDefinition` where that would."""
    return _refreshed(
        FlowVersion(namespace=flow.namespace, name=flow.name),
        FlowDefinition.model_validate(flow.spec.content()),
    )


def digest_of_pins(parts: Parts, own: str = "") -> str:
    """Of all but the part whose name starts with `own`."""
    pins = {name: part for name, part in parts.items() if not own or not name.startswith(own)}
    return digest_of(json.dumps(pins, sort_keys=True))


def parts_of_flow(flow: FlowVersion) -> Parts:
    parts = {} if flow.name.startswith(SYSTEM_PREFIX) else {f"Flow {flow}": flow.spec.as_written()}
    for key, agent in sorted(flow.pinned.items()):
        settings = agent.model_settings and ModelSettings.model_validate(agent.model_settings)
        parts[f"Agent {key}"] = _agent(agent.spec, agent.provider, settings)
    return parts | _tools(flow.pinned_tools)


def _refreshed(flow: FlowVersion, draft: FlowDefinition | None = None) -> Parts:
    definition = draft or flow.spec
    uses = uses_of(flow.namespace, definition)
    agents = {f"Agent {key}": _on_profile(*used) for key, used in sorted(uses.agents.items())}
    return {f"Flow {flow}": definition.as_written(), **agents, **_tools(uses.tools)}


def _tools(tools: dict[str, Tool] | dict[str, ToolPin]) -> Parts:
    return {f"Tool {key}": tools[key].content for key in sorted(tools)}


def _on_profile(agent: Agent, profile: ModelProfile | None) -> dict[str, Any]:
    if profile is None:
        return _agent(agent.spec, None, None)
    return _agent(agent.spec, profile.provider, profile.spec.settings)


def _agent(
    definition: AgentDefinition, provider: ModelProvider | None, settings: ModelSettings | None
) -> dict[str, Any]:
    model = {"provider": str(provider), **settings.as_written()} if settings else {}
    return definition.as_written() | model
