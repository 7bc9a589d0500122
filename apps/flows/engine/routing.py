"""Chooses among a router's candidates: by the request's words, or from a model's reply."""

import re
from collections import Counter
from typing import Any

from django.utils.translation import gettext as _

from apps.core.terms import FILLER, words_of
from apps.flows.checking import AgentUse
from apps.flows.engine.inputs import as_prompt
from apps.flows.engine.moves import Outcome, failure
from apps.flows.models import FlowRun
from apps.flows.steps import AgentRef, Candidate, RouterStep

FALLBACK_ROUTE = "fallback"
NO_ROUTE = "none"
# A whole route name or example says more than any few words from them.
PHRASE_WEIGHT = 5

_FILLER_WORDS = FILLER | set(words_of("get handles help need question request want"))


def description_of(candidate: Candidate, run: FlowRun) -> str:
    if candidate.description or candidate.examples or not candidate.agent:
        return candidate.description
    version = run.flow_version
    agent = version.pinned[AgentUse(candidate.agent).pin_key(version.namespace)].spec
    return f"{agent.display_name} {agent.description}".strip()


def route_by_words(router: RouterStep, run: FlowRun) -> Outcome:
    values = (value for name, value in run.input.items() if name != run.primary_field)
    said = words_of(" ".join(map(as_prompt, values)))
    sentence, distinct = f" {' '.join(said)} ", set(said)
    vocabularies = [
        set(words_of(" ".join([option.route, description_of(option, run), *option.examples])))
        - _FILLER_WORDS
        for option in router.candidates
    ]
    spread = Counter(word for vocabulary in vocabularies for word in vocabulary)

    def score(index: int) -> float:
        option = router.candidates[index]
        phrases = filter(None, map(words_of, [option.route, *option.examples]))
        whole = sum(f" {' '.join(phrase)} " in sentence for phrase in phrases)
        # A word that every candidate has tells none of them apart.
        shared = (
            w for w in vocabularies[index] & distinct if spread[w] < max(len(vocabularies), 2)
        )
        return whole * PHRASE_WEIGHT + sum(1 / spread[word] for word in shared)

    best = max(range(len(vocabularies)), key=score)
    return _selection(router, router.candidates[best] if score(best) else None)


def routing_instructions(router: RouterStep, run: FlowRun) -> str:
    lines = [
        "Choose the route that suits the user's last message. Do not answer the message.",
        f'Reply with JSON such as {{"route": "…"}}, and give "{NO_ROUTE}" if no route suits.',
        router.selection_instructions,
    ]
    for option in router.candidates:
        examples = f" For example: {'; '.join(option.examples)}" if option.examples else ""
        lines.append(f"- {option.route}: {description_of(option, run)}{examples}")
    return "\n".join(filter(None, lines))


def routing_schema(router: RouterStep) -> dict[str, Any]:
    routes = list(dict.fromkeys([*(option.route for option in router.candidates), NO_ROUTE]))
    return {
        "type": "object",
        "properties": {"route": {"type": "string", "enum": routes}},
        "required": ["route"],
        "additionalProperties": False,
    }


def route_by_reply(router: RouterStep, reply: str) -> Outcome:
    """Takes JSON or the bare name, since not every model keeps to a schema."""
    quoted = re.search(r'"route"\s*:\s*"([^"]*)"', reply)
    text = quoted[1] if quoted else reply
    named = [
        option
        for option in router.candidates
        if re.search(rf"(?<![\w-]){re.escape(option.route)}(?![\w-])", text, re.IGNORECASE)
    ]
    return _selection(router, max(named, key=lambda option: len(option.route), default=None))


def _selection(router: RouterStep, chosen: Candidate | None) -> Outcome:
    if chosen is None and router.fallback is None:
        message = _("Nobody here could take this request. Try describing it in other words.")
        return failure("no_route", message, f"No route of '{router.name}' matched.")
    agent = chosen.agent if chosen else router.fallback
    output = {
        "selectedRoute": chosen.route if chosen else FALLBACK_ROUTE,
        "selectedAgent": agent.resource_id if agent else None,
    }
    return {"event": "selected", "output": output}


def selected_agent(router: RouterStep, output: dict[str, Any] | None) -> AgentRef | None:
    if not output:
        return None
    routed = [
        option.agent for option in router.candidates if option.route == output["selectedRoute"]
    ]
    agents = filter(None, [*routed, router.fallback])
    return next((agent for agent in agents if agent.resource_id == output["selectedAgent"]), None)
