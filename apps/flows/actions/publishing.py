from typing import Any

from django.db import transaction

from apps.agents.actions import freeze_agent, profile_named
from apps.agents.models import Agent, AgentVersion, ModelProfile
from apps.audit.actions import audit
from apps.core.definitions import Metadata
from apps.core.errors import BadDefinition, KeyPath, Unsupported
from apps.core.resources import Change, upsert
from apps.flows.checking import AgentUse, agent_uses, faults_of
from apps.flows.definitions import FlowDefinition
from apps.flows.models import AgentPin, Flow, FlowVersion
from apps.flows.semver import next_patch

SYSTEM_PREFIX = "system-direct-agent-"

Pins = dict[str, AgentVersion]
AgentOnProfile = tuple[Agent, ModelProfile | None]


@transaction.atomic
def save_flow(metadata: Metadata, definition: FlowDefinition) -> tuple[Flow, Change]:
    if metadata.name.startswith(SYSTEM_PREFIX):
        raise BadDefinition(f"Names that start with '{SYSTEM_PREFIX}' are reserved.")
    return Flow.store(metadata, definition)


def keep_source(flow: Flow, source: str) -> None:
    Flow.objects.filter(pk=flow.pk).update(source=source)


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
    if flow.live.pinned != _frozen_agents(flow, flow.live.spec):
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


@transaction.atomic
def freeze_for_trial(namespace: str, name: str, definition: FlowDefinition) -> FlowVersion:
    """A version that belongs to no Flow, so that nothing can be published onto it."""
    flow = Flow(namespace=namespace, name=name)
    return _create_version(flow, "trial", definition.content(), _frozen_agents(flow, definition))


def _make_live(flow: Flow, version: FlowVersion) -> None:
    flow.live = version
    flow.save(update_fields=["live"])
    if not flow.is_system:
        audit("published", f"Flow {flow}", f"version {version.number}")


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
        if version.definition == content and version.pinned == agents:
            return version, False
    return _create_version(flow, next_patch(numbers), content, agents), True


def _create_version(flow: Flow, number: str, content: dict[str, Any], agents: Pins) -> FlowVersion:
    version = FlowVersion.objects.create(
        flow=flow if flow.pk else None,
        namespace=flow.namespace,
        name=flow.name,
        number=number,
        definition=content,
    )
    AgentPin.objects.bulk_create(
        AgentPin(flow_version=version, key=key, agent_version=agent)
        for key, agent in agents.items()
    )
    return version


def _frozen_agents(flow: Flow, definition: FlowDefinition) -> Pins:
    agents = agents_of(flow.namespace, definition)
    return {key: freeze_agent(agent, profile) for key, (agent, profile) in agents.items()}


def agents_of(namespace: str, definition: FlowDefinition) -> dict[str, AgentOnProfile]:
    """What publishing would pin, by key. Raises one `BadDefinition` with every fault."""
    faults, agents = list(faults_of(definition)), {}
    for path, use in agent_uses(definition):
        try:
            agents[use.pin_key(namespace)] = _agent_on_profile(namespace, use, path)
        except BadDefinition as fault:
            fault.path = fault.path or path
            faults.append(fault)
    BadDefinition.raise_any(faults)
    return agents


def _agent_on_profile(namespace: str, use: AgentUse, path: KeyPath) -> AgentOnProfile:
    agent = Agent.referred_to(use.agent.namespace or namespace, use.agent.resource_id)
    if agent.spec.tools:
        raise Unsupported(f"tools, which Agent '{agent}' names")
    if use.profile is None:
        return agent, agent.profile
    override = (use.profile.namespace or namespace, use.profile.name)
    return agent, profile_named(*override, *path[:-1], "modelProfileOverride")
