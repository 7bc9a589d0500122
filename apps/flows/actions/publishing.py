from typing import Any

from django.db import transaction

from apps.agents.actions import freeze_agent
from apps.agents.models import Agent, AgentVersion
from apps.core.definitions import Metadata
from apps.core.errors import BadDefinition, Unsupported
from apps.core.resources import Change, upsert
from apps.flows.definitions import FlowDefinition
from apps.flows.models import Flow, FlowVersion
from apps.flows.semver import next_patch

SYSTEM_PREFIX = "system-direct-agent-"


@transaction.atomic
def save_flow(metadata: Metadata, definition: FlowDefinition) -> tuple[Flow, Change]:
    if metadata.name.startswith(SYSTEM_PREFIX):
        raise BadDefinition(f"Names that start with '{SYSTEM_PREFIX}' are reserved.")
    if definition.spec is None and definition.graph is None:
        raise BadDefinition("A Flow needs a 'spec' or a 'graph'.")
    return Flow.store(metadata, definition)


@transaction.atomic
def publish_flow(flow: Flow) -> tuple[FlowVersion, bool]:
    """Freeze the draft with its Agents as they are now. Says whether anything changed."""
    flow = Flow.objects.select_for_update().get(pk=flow.pk)
    draft = flow.spec
    version, changed = _freeze(flow, draft.content(), draft.version)
    if draft.activate and flow.live_id != version.pk:
        _make_live(flow, version)
        changed = True
    return version, changed


@transaction.atomic
def refresh_flow(flow: Flow) -> FlowVersion:
    """The live version with its Agents as they are now. Edits to the draft stay unpublished."""
    flow = Flow.objects.select_for_update().get(pk=flow.pk)
    assert flow.live is not None
    if _pins(flow.live) != _frozen_agents(flow, flow.live.spec):
        _make_live(flow, _freeze(flow, flow.live.definition, None)[0])
    return flow.live


@transaction.atomic
def publish_direct_flow(agent: Agent) -> FlowVersion:
    """The hidden Flow through which an Entry reaches an Agent."""
    target = {"flowKind": "direct", "target": {"id": agent.name}}
    flow, _ = upsert(
        Flow,
        {"namespace": agent.namespace, "name": SYSTEM_PREFIX + agent.name},
        definition=FlowDefinition.model_validate({"spec": target}).as_json(),
        is_system=True,
    )
    return publish_flow(flow)[0]


def _make_live(flow: Flow, version: FlowVersion) -> None:
    flow.live = version
    flow.save(update_fields=["live"])


def _freeze(flow: Flow, content: dict[str, Any], wanted: str | None) -> tuple[FlowVersion, bool]:
    agents = _frozen_agents(flow, FlowDefinition.model_validate(content))
    numbers = list(flow.versions.values_list("number", flat=True))
    if wanted and wanted not in numbers:
        return _create_version(flow, wanted, content, agents), True
    candidates = [flow.versions.order_by("pk").last()]
    if wanted:
        candidates.insert(0, named := flow.versions.get(number=wanted))
        if named.definition != content:
            raise BadDefinition(
                f"Version {wanted} is published with other content. Raise or remove 'version'.",
                "version",
            )
    for version in filter(None, candidates):
        if version.definition == content and _pins(version) == agents:
            return version, False
    return _create_version(flow, next_patch(numbers), content, agents), True


def _create_version(
    flow: Flow, number: str, content: dict[str, Any], agents: set[AgentVersion]
) -> FlowVersion:
    version = flow.versions.create(
        namespace=flow.namespace, name=flow.name, number=number, definition=content
    )
    version.agents.add(*agents)
    return version


def _pins(version: FlowVersion) -> set[AgentVersion]:
    return set(version.agents.all())


def _frozen_agents(flow: Flow, definition: FlowDefinition) -> set[AgentVersion]:
    spec = definition.spec
    if definition.graph is not None or spec is None:
        raise Unsupported("graph Flows", "graph")
    if spec.flow_kind != "direct":
        raise Unsupported(f"{spec.flow_kind} Flows", "spec", "flowKind")
    if spec.target is None:
        raise BadDefinition("A direct Flow needs a 'target'.", "spec")
    namespace = spec.target.namespace or flow.namespace
    return {freeze_agent(Agent.referred_to(namespace, spec.target.id, "spec", "target", "id"))}
