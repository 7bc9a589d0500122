from collections.abc import Iterable
from datetime import datetime

from django.utils import timezone
from django.utils.translation import gettext as _

from apps.core.data import measure
from apps.flows.engine.graph import GraphProgram
from apps.flows.engine.moves import (
    AgentJob,
    Computation,
    Ending,
    Move,
    Outcome,
    Question,
    Stop,
    Working,
)
from apps.flows.engine.orchestration import orchestrate
from apps.flows.expressions import MAX_VALUE_CHARACTERS
from apps.flows.models import FlowRun, RunStatus, RunStep
from apps.flows.steps import Graph

MAX_STEPS = 2000
MAX_RUN_CHARACTERS = 20_000_000


class Walk:
    """A run's program, taken as far as its steps allow. It writes nothing."""

    def __init__(self, run: FlowRun, steps: Iterable[RunStep]) -> None:
        runnable = run.flow_version.spec.runnable
        if isinstance(runnable, Graph):
            self._program = GraphProgram(run, runnable).moves()
        else:
            self._program = orchestrate(run, runnable)
        self._run = run
        self._journal = {step.position: step for step in steps}
        self._moves: dict[int, Move] = {}
        self._size = 0
        self._fresh: list[RunStep] = []

    def advance(self) -> Stop:
        try:
            while True:
                missing = {at: move for at, move in self._moves.items() if at not in self._journal}
                match list(missing.items()):
                    case []:
                        self._take_next_moves()
                    case [(position, Computation() as computation)]:
                        self.record(position, computation.outcome(), timezone.now())
                    case [(_position, Question() as question)]:
                        return question
                    case _:
                        return Working(missing)
        except StopIteration as end:
            return end.value
        except ValueError as error:
            # Past a limit. The messages name the limit and none of the data.
            message = _("This could not be finished. %s") % error
            return Ending(RunStatus.FAILED, None, "too_large", message, str(error))

    def _take_next_moves(self) -> None:
        done = [self._journal[position] for position in self._moves]
        for step in done:
            self._size += measure(step.output, MAX_VALUE_CHARACTERS) + len(step.input)
        moves = self._program.send(done) if done else next(self._program)
        first = max(self._moves, default=-1) + 1
        if first >= MAX_STEPS or self._size > MAX_RUN_CHARACTERS:
            raise ValueError(
                f"It takes more than {MAX_STEPS:,} steps or {MAX_RUN_CHARACTERS:,} characters."
            )
        self._moves = dict(enumerate(moves, first))

    def record(self, position: int, outcome: Outcome, started_at: datetime) -> RunStep:
        move = self._moves[position]
        step = self._journal[position] = RunStep(
            run=self._run,
            position=position,
            name=move.name,
            kind=move.kind,
            label=move.label,
            speech=move.speech if isinstance(move, AgentJob) else "",
            had_effect=not isinstance(move, Computation),
            started_at=started_at,
            finished_at=timezone.now(),
            **outcome,
        )
        self._fresh.append(step)
        return step

    def answer(self, outcome: Outcome) -> None:
        """Settle the question at which the run is waiting."""
        if isinstance(question := self.advance(), Question):
            self.record(
                max(self._moves), outcome | {"input": question.text}, self._run.status_since
            )

    def take_uncommitted(self) -> list[RunStep]:
        fresh, self._fresh = self._fresh, []
        return [step for step in fresh if step._state.adding]
