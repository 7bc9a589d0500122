"""Finds every fault of a Flow that can be seen without running it."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from apps.core.definitions import Ref, nearest
from apps.core.errors import BadDefinition, KeyPath
from apps.files.models import extension_of
from apps.files.writing import FORMATS
from apps.flows.definitions import FlowDefinition, Spec
from apps.flows.expressions import Expression, parse, sole_expression, texts_in
from apps.flows.steps import (
    AgentRef,
    AgentStep,
    ArtifactStep,
    AskStep,
    ConditionStep,
    Graph,
    RouterStep,
    Step,
    ToolStep,
)

Faults = Iterator[BadDefinition]


@dataclass(frozen=True)
class AgentUse:
    """An Agent that a Flow may call, perhaps on another model than its own."""

    agent: AgentRef
    profile: Ref | None = None

    def pin_key(self, namespace: str) -> str:
        key = f"{self.agent.namespace or namespace}/{self.agent.resource_id}"
        if self.profile:
            return f"{key} on {self.profile.resource_id(namespace)}"
        return key


def router_behind(graph: Graph, step: AgentStep) -> RouterStep | None:
    """The router whose choice an agent step calls, if it names one."""
    with suppress(ValueError):
        named = sole_expression(step.agent.resource_id)
        if named and named.keys == ("selectedAgent",) and not named.comparison:
            router = graph.by_name.get(named.step or "")
            return router if isinstance(router, RouterStep) else None
    return None


def agent_uses(definition: FlowDefinition) -> Iterator[tuple[KeyPath, AgentUse]]:
    if graph := definition.graph:
        for index, step in enumerate(graph.steps):
            for path, use in _step_uses(graph, step):
                yield ("graph", "steps", index, *path), use
        return
    spec = definition.spec
    assert spec
    key = {"direct": "target", "routing": "fallback"}.get(spec.flow_kind)
    if key and (target := getattr(spec, key)):
        yield ("spec", key, "id"), AgentUse(target.agent)
    if key := {"routing": "destinations", "orchestration": "participants"}.get(spec.flow_kind):
        for index, target in enumerate(getattr(spec, key)):
            yield ("spec", key, index, "id"), AgentUse(target.agent)


def _step_uses(graph: Graph, step: Step) -> Iterator[tuple[KeyPath, AgentUse]]:
    if isinstance(step, RouterStep):
        for index, candidate in enumerate(step.candidates):
            if candidate.agent:
                yield ("candidates", index, "agent"), AgentUse(candidate.agent)
        if step.fallback:
            yield ("fallback",), AgentUse(step.fallback)
    elif isinstance(step, AgentStep):
        router, profile = router_behind(graph, step), step.model_profile_override
        if router and profile:
            yield from ((("agent",), AgentUse(agent, profile)) for agent in router.agents)
        elif "${" not in step.agent.resource_id:
            yield ("agent",), AgentUse(step.agent, profile)


def faults_of(definition: FlowDefinition) -> Faults:
    if definition.graph:
        return _graph_faults(definition.graph)
    assert definition.spec
    return _spec_faults(definition.spec)


def argument_faults(step: ToolStep, schema: dict[str, Any], *path: str | int) -> Faults:
    """By their names alone, since their values are not known until it runs."""
    if isinstance(step.arguments, str):
        return
    for name in schema.get("required", []):
        if name not in step.arguments:
            yield BadDefinition(f"The tool needs the argument '{name}'.", *path)
    known = schema.get("properties")
    for name in step.arguments:
        if known and name not in known and not schema.get("additionalProperties"):
            yield _unknown("argument", name, known, *path, "arguments", name)


def _unknown(what: str, name: str, known: Iterable[str], *path: str | int) -> BadDefinition:
    hint = nearest(name, list(known))
    return BadDefinition(f"There is no {what} '{name}'. The nearest is '{hint}'.", *path)


def _repeats(names: list[str]) -> Iterator[tuple[int, str]]:
    return ((index, name) for index, name in enumerate(names) if name in names[:index])


def _spec_faults(spec: Spec) -> Faults:
    if spec.flow_kind == "direct" and not spec.target:
        yield BadDefinition("A direct Flow needs a 'target'.", "spec")
    if spec.flow_kind == "routing" and not spec.destinations:
        yield BadDefinition("A routing Flow needs 'destinations'.", "spec")
    for key in ("destinations", "participants"):
        for index, name in _repeats([target.id for target in getattr(spec, key)]):
            yield BadDefinition(f"'{name}' is listed twice.", "spec", key, index)
    if spec.flow_kind != "orchestration":
        return
    names = [target.id for target in spec.participants]
    if len(names) < 2:
        yield BadDefinition("An orchestration has 2 to 16 participants.", "spec", "participants")
    if (pattern := spec.pattern) is None:
        yield BadDefinition("An orchestration needs a 'pattern'.", "spec")
    elif pattern.strategy == "handoff" and names:
        named: dict[KeyPath, str | None] = {("initialParticipant",): pattern.initial_participant}
        for index, handoff in enumerate(pattern.handoffs):
            named[("handoffs", index, "from")] = handoff.giver
            named[("handoffs", index, "to")] = handoff.to
        for path, participant in named.items():
            if participant and participant not in names:
                yield _unknown("participant", participant, names, "spec", "pattern", *path)


def _graph_faults(graph: Graph) -> Faults:
    for index, name in _repeats([step.name for step in graph.steps]):
        yield BadDefinition(f"Two steps are named '{name}'.", "graph", "steps", index, "name")
    if graph.start not in graph.by_name:
        yield _unknown("step", graph.start, graph.by_name, "graph", "entryStep")
    for index, step in enumerate(graph.steps):
        yield from _step_faults(graph, step, ("graph", "steps", index))
    yield from _transition_faults(graph)
    yield from _shape_faults(graph)


def _step_faults(graph: Graph, step: Step, path: KeyPath) -> Faults:
    written = step.as_json()
    for key in step.templates:
        yield from _expression_faults(graph, written.get(key), (*path, key))
    match step:
        case AgentStep() if "${" in step.agent.resource_id and not router_behind(graph, step):
            cause = "Name an Agent, or write ${steps.<router>.output.selectedAgent} for a router."
            yield BadDefinition(cause, *path, "agent", "resourceId")
        case AskStep():
            named = step.approvers
            if named and not named.groups and named.required > len(set(named.users)):
                cause = f"It requires {named.required} approvers, and names fewer."
                yield BadDefinition(cause, *path, "approvers", "required")
            for index, value in _repeats([option.value for option in step.options]):
                yield BadDefinition(f"'{value}' is offered twice.", *path, "options", index)
        case ToolStep(arguments=str(text)):
            cause = "Write a mapping, or one expression that gives one: ${steps.draft.output}."
            with suppress(ValueError):
                if sole_expression(text) is None:
                    yield BadDefinition(cause, *path, "arguments")
        case ConditionStep():
            yield from _formula_faults(step.expression, (*path, "expression"))
        case ArtifactStep() if extension_of(step.file_name) not in FORMATS:
            cause = f"A file name ends with one of {', '.join(FORMATS)}."
            yield BadDefinition(cause, *path, "fileName")
        case RouterStep():
            for index, route in _repeats([candidate.route for candidate in step.candidates]):
                yield BadDefinition(f"Two routes are named '{route}'.", *path, "candidates", index)


def _expression_faults(graph: Graph, template: Any, path: KeyPath) -> Faults:
    for inner, text in texts_in(template, path):
        try:
            parts = parse(text)
        except ValueError as error:
            yield BadDefinition(str(error), *inner)
            continue
        for part in parts:
            if isinstance(part, Expression) and part.step and part.step not in graph.by_name:
                yield _unknown("step", part.step, graph.by_name, *inner)


def _formula_faults(formula: str | None, path: KeyPath) -> Faults:
    """Text around an expression makes the whole a text, and any text counts as true."""
    with suppress(ValueError):
        if formula is not None and sole_expression(formula) is None:
            cause = "Write one comparison, all inside the braces: ${input.total > 100}."
            yield BadDefinition(cause, *path)


def _transition_faults(graph: Graph) -> Faults:
    for index, transition in enumerate(graph.transitions):
        path = ("graph", "transitions", index)
        for key, name in (("fromStep", transition.from_step), ("toStep", transition.to_step)):
            if name not in graph.by_name:
                yield _unknown("step", name, graph.by_name, *path, key)
        yield from _expression_faults(graph, transition.condition, (*path, "condition"))
        yield from _formula_faults(transition.condition, (*path, "condition"))
        source = graph.by_name.get(transition.from_step)
        if source and not source.onward:
            yield BadDefinition(f"'{source.name}' ends the run, so nothing follows it.", *path)
        elif source and transition.event not in (events := source.onward + source.setbacks):
            cause = f"'{source.name}' has no event '{transition.event}', only {', '.join(events)}."
            yield BadDefinition(cause, *path, "event")


def _shape_faults(graph: Graph) -> Faults:
    forward = {name: {way.to_step for way in ways} for name, ways in graph.exits.items()}
    backward = {name: {n for n in forward if name in forward[n]} for name in graph.by_name}
    reached = _spread({graph.start} if graph.start in graph.by_name else set(forward), forward)
    # A step with no way on is reported as such, and not again for each step before it.
    ending = _spread(
        {name for name in graph.by_name if not forward[name] & set(backward)}, backward
    )
    for index, step in enumerate(graph.steps):
        path = ("graph", "steps", index)
        taken = {way.event for way in graph.exits[step.name]}
        if step.name not in reached:
            yield BadDefinition(f"Step '{step.name}' is unreachable: nothing leads to it.", *path)
        elif (graph.transitions or taken) and (
            missing := [e for e in step.onward if e not in taken]
        ):
            yield BadDefinition(f"No transition leaves '{step.name}' on '{missing[0]}'.", *path)
        elif step.name not in ending:
            yield BadDefinition(f"From '{step.name}' no path reaches an end.", *path)


def _spread(start: set[str], neighbours: dict[str, set[str]]) -> set[str]:
    found, fresh = set(start), start
    while fresh := {other for name in fresh for other in neighbours.get(name, ())} - found:
        found |= fresh
    return found
