"""The programs in which several Agents work on one request. Each turn is a step."""

import re
from collections import Counter
from dataclasses import replace
from functools import partial

from django.utils.translation import gettext as _

from apps.flows.checking import AgentUse
from apps.flows.definitions import Pattern, Spec, Target
from apps.flows.engine.inputs import as_prompt
from apps.flows.engine.moves import AgentJob, Ending, Outcome, Program
from apps.flows.models import FlowRun, RunStatus, RunStep, Speech

_HANDOFF = re.compile(r"[*_`]*+\bHANDOFF[*_`]*+:[*_` ]*+([\w.-]*\w).*")
# Marks the turn that said the termination phrase. No participant can have this name.
_ENDED = "(ended)"


def orchestrate(run: FlowRun, spec: Spec) -> Program:
    pattern, participants = spec.pattern, spec.participants
    assert pattern
    team = _Team(run, participants)
    match pattern.strategy:
        case "sequential":
            return team.in_turn(participants, pattern.include_full_history)
        case "groupChat":
            rounds = (participants * pattern.maximum_iterations)[: pattern.maximum_iterations]
            return team.in_turn(rounds, full_history=True)
        case "concurrent":
            return team.side_by_side()
    return team.handing_off(pattern)


class _Team:
    def __init__(self, run: FlowRun, participants: list[Target]) -> None:
        self._run = run
        self._participants = {participant.id: participant for participant in participants}

    def in_turn(self, speakers: list[Target], full_history: bool) -> Program:
        turns: list[RunStep] = []
        for number, speaker in enumerate(speakers, 1):
            speech = Speech.REPLY if number == len(speakers) else Speech.TURN
            [turn] = yield [self._job(speaker, speech, turns if full_history else turns[-1:])]
            if turn.is_setback:
                return Ending.failed_at(turn, [turn.position])
            turns.append(turn)
        return Ending(RunStatus.COMPLETED, turns[-1].output)

    def side_by_side(self) -> Program:
        speakers = self._participants.values()
        parts = yield [self._job(speaker, Speech.PART_OF_REPLY, []) for speaker in speakers]
        if failed := [part for part in parts if part.is_setback]:
            return Ending.failed_at(failed[0], [part.position for part in failed])
        return Ending(RunStatus.COMPLETED, "\n\n---\n\n".join(part.output for part in parts))

    def handing_off(self, pattern: Pattern) -> Program:
        turns: list[RunStep] = []
        taken: Counter[str] = Counter()
        limit = pattern.maximum_turns_per_participant
        name = pattern.initial_participant or next(iter(self._participants))
        while name != _ENDED and taken[name] < limit:
            taken[name] += 1
            takers = [
                way.to for way in pattern.handoffs if way.giver == name and taken[way.to] < limit
            ]
            job = replace(
                self._job(self._participants[name], Speech.TURN, turns),
                instructions=self._rules(takers, pattern.termination_phrase),
                read=partial(_read_turn, takers, pattern.termination_phrase),
            )
            [turn] = yield [job]
            if turn.is_setback:
                return Ending.failed_at(turn, [turn.position])
            turns.append(turn)
            goes_on_alone = pattern.autonomous and pattern.termination_phrase
            name = turn.handoff or (name if goes_on_alone else _ENDED)
        said = [turn.output for turn in turns if turn.output]
        return Ending(RunStatus.COMPLETED, said[-1] if said else _("There is nothing to add."))

    def _pin(self, participant: Target) -> str:
        return AgentUse(participant.agent).pin_key(self._run.flow_version.namespace)

    def _job(self, speaker: Target, speech: Speech, earlier: list[RunStep]) -> AgentJob:
        # Numbered and not named: a model repeats names, which the Entry may hide.
        numbers = {name: number for number, name in enumerate(self._participants, 1)}
        sections = [as_prompt(self._run.input, self._run.primary_field)]
        for turn in earlier:
            who = "You" if turn.name == speaker.id else f"Colleague {numbers[turn.name]}"
            if turn.output:
                sections.append(f"{who} wrote:\n{turn.output}")
        return AgentJob(speaker.id, "agent", "", self._pin(speaker), "\n\n".join(sections), speech)

    def _rules(self, takers: list[str], termination_phrase: str) -> str:
        lines = []
        if takers:
            lines.append('To pass the request on, end with the line "HANDOFF: " and one of these:')
        for name in takers:
            agent = self._run.flow_version.pinned[self._pin(self._participants[name])]
            lines.append(f"- {name}, for: {agent.spec.description or agent.display_name}")
        if termination_phrase:
            lines.append(f"When the request is settled, end your reply with {termination_phrase}")
        return "\n".join(lines)


def _read_turn(takers: list[str], termination_phrase: str, text: str) -> Outcome:
    """The signals are for the engine, so they are taken out of what people read."""
    allowed = {name.casefold(): name for name in takers}
    named = [
        allowed[name.casefold()] for name in _HANDOFF.findall(text) if name.casefold() in allowed
    ]
    ended = bool(termination_phrase) and termination_phrase in text
    text = _HANDOFF.sub("", text.replace(termination_phrase, "") if ended else text)
    return {"output": text.strip(), "handoff": _ENDED if ended else named[-1] if named else ""}
