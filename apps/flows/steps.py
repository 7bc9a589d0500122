"""The definition of a graph: its steps and the transitions between them."""

from datetime import timedelta
from functools import cached_property, reduce
from itertools import pairwise
from operator import or_
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, SerializeAsAny, model_validator
from pydantic_core import PydanticCustomError

from apps.agents.calling.types import MAX_REPLY_SECONDS
from apps.core.definitions import Definition, Ignored, Label, Name, Paragraph, Part, Ref, nearest
from apps.core.schemas import Schema
from apps.workspaces.approvers import Approvers

MAX_OPTIONS = 100

Text = Annotated[str, Field(max_length=100_000)]
# Where only an expression makes sense, its braces may be left out.
Formula = Annotated[
    Paragraph,
    BeforeValidator(
        lambda text: f"${{{text}}}" if type(text) is str and "${" not in text else text
    ),
]


class Step(Definition):
    # The events that carry the run on, and those that end it unless a transition takes them.
    onward: ClassVar[tuple[str, ...]] = ("completed",)
    setbacks: ClassVar[tuple[str, ...]] = ()
    # The keys in which expressions are read.
    templates: ClassVar[tuple[str, ...]] = ()

    type: str
    name: Name
    label: Label = ""
    max_visits: Annotated[int, Field(ge=1, le=1000)] = 10


class AgentRef(Part):
    resource_id: Annotated[str, Field(min_length=1, max_length=200)]
    namespace: Name | None = None


class InputStep(Step):
    input_schema: Schema | None = Field(None, alias="schema")


class AgentStep(Step):
    setbacks = ("failed",)
    templates = ("inputMapping", "additionalInstructions")

    agent: AgentRef
    input_mapping: Any = None
    additional_instructions: Text = ""
    output_schema: Schema | None = None
    timeout_seconds: Annotated[int, Field(ge=1, le=MAX_REPLY_SECONDS)] = MAX_REPLY_SECONDS
    model_profile_override: Annotated[
        Ref | None,
        BeforeValidator(
            lambda ref: {"name": ref} if isinstance(ref, str) else ref,
            json_schema_input_type=Ref | str,
        ),
    ] = None


def as_option(given: Any) -> Any:
    option = given if isinstance(given, dict) else {"value": given}
    value = option.get("value")
    return option | {"value": str(value)} if type(value) in (int, float) else option


class Option(Part):
    value: Annotated[Label, Field(min_length=1)]
    label: Label = ""


Options = list[
    Annotated[Option, BeforeValidator(as_option, json_schema_input_type=Option | str | float)]
]


class AskStep(Step):
    setbacks = ("declined", "expired")
    templates = ("prompt", "details", "options")

    kind: Literal["input", "choice", "confirmation", "file", "approval"] = "input"
    prompt: Annotated[Paragraph, Field(min_length=1)]
    details: Any = None
    field_name: Name = "response"
    options: Annotated[Options, Field(max_length=MAX_OPTIONS)] = []
    timeout: timedelta = timedelta(days=7)
    approvers: Approvers | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.kind == "choice") != bool(self.options):
            raise ValueError("A choice needs 'options', and no other kind of question takes them")
        if not timedelta(seconds=1) <= self.timeout <= timedelta(days=365):
            raise ValueError("'timeout' is from PT1S to P365D")
        if self.approvers and self.kind == "file":
            raise ValueError("Only the person who asked can give a file, so it has no 'approvers'")
        if self.approvers and self.approvers.required > 1 and self.kind in ("input", "choice"):
            raise ValueError("Only an approval or a confirmation can require several people")
        return self


class ToolStep(Step):
    setbacks = ("failed", "declined")
    templates = ("arguments",)

    tool: Ref
    # A mapping, or one expression that gives a mapping.
    arguments: dict[str, Any] | Paragraph = {}


class ArtifactStep(Step):
    templates = ("fileName", "content")

    file_name: Label
    content: Any


class Candidate(Part):
    route: Annotated[Label, Field(min_length=1)]
    agent: AgentRef | None = None
    description: Paragraph = ""
    examples: Annotated[list[Paragraph], Field(max_length=50)] = []


class RouterStep(Step):
    onward = ("selected",)
    setbacks = ("failed",)

    candidates: Annotated[list[Candidate], Field(min_length=1, max_length=50)]
    fallback: AgentRef | None = None
    strategy: Literal["rules", "llm"] = "rules"
    selection_instructions: Text = ""
    minimum_confidence: Ignored = None

    @property
    def agents(self) -> list[AgentRef]:
        named = [*(candidate.agent for candidate in self.candidates), self.fallback]
        return [agent for agent in named if agent]


class ConditionStep(Step):
    onward = ("true", "false")
    templates = ("left", "right", "expression")

    mode: Literal["simple", "advanced"] = "simple"
    left: Any = None
    operator: Literal[
        "equals",
        "not equals",
        "contains",
        "starts with",
        "ends with",
        "greater than",
        "greater than or equal",
        "less than",
        "less than or equal",
        "is empty",
        "is not empty",
    ] = "equals"
    right: Any = None
    expression: Formula | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.expression if self.mode == "advanced" else self.left) is None:
            raise ValueError("A condition needs 'left', or the mode advanced with an 'expression'")
        return self


class TransformStep(Step):
    templates = ("mapping", "expression")

    mode: Literal["mapping", "expression"] = "mapping"
    mapping: Any = None
    expression: Text | None = None

    @property
    def template(self) -> Any:
        return self.expression if self.mode == "expression" else self.mapping

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.template is None:
            raise ValueError("A transform needs 'mapping', or the mode expression with one")
        return self


class OutputStep(Step):
    onward = ()
    templates = ("outputMapping",)

    output_mapping: Any = None


class FailureStep(Step):
    onward = ()
    templates = ("message",)

    code: Name = "flow_failed"
    message: Paragraph = ""
    details_expression: Ignored = None


STEP_TYPES: dict[str, type[Step]] = {
    "input": InputStep,
    "agent": AgentStep,
    "ask": AskStep,
    "tool": ToolStep,
    "artifact": ArtifactStep,
    "router": RouterStep,
    "condition": ConditionStep,
    "transform": TransformStep,
    "output": OutputStep,
    "failure": FailureStep,
}


_WrittenStep = reduce(or_, STEP_TYPES.values())


def _read_step(data: Any) -> Any:
    if not isinstance(data, dict):
        return data
    if (kind := str(data.get("type") or "").lower()[:50]) in STEP_TYPES:
        return STEP_TYPES[kind].model_validate(data | {"type": kind})
    cause = f"A step needs a 'type', such as '{nearest(kind, list(STEP_TYPES))}', not '{kind}'"
    raise PydanticCustomError("step_type", "{cause}", {"cause": cause})


class Transition(Part):
    id: Label = ""
    from_step: Name
    # YAML reads a bare true as a truth value.
    event: Annotated[
        Label, BeforeValidator(lambda event: str(event).lower(), json_schema_input_type=str | bool)
    ] = "completed"
    to_step: Name
    condition: Formula | None = None
    priority: int = 0


class Graph(Part):
    steps: Annotated[
        list[
            Annotated[
                SerializeAsAny[Step],
                BeforeValidator(_read_step, json_schema_input_type=_WrittenStep),
            ]
        ],
        Field(min_length=1, max_length=200),
    ]
    entry_step: Name | None = None
    transitions: Annotated[list[Transition], Field(max_length=1000)] = []
    input_schema: Schema | None = None
    output_schema: Schema | None = None
    designer: Ignored = None

    @property
    def start(self) -> str:
        return self.entry_step or self.steps[0].name

    @cached_property
    def by_name(self) -> dict[str, Step]:
        return {step.name: step for step in self.steps}

    @cached_property
    def exits(self) -> dict[str, list[Transition]]:
        """Each step's transitions, in the order in which they are tried."""
        transitions = self.transitions or [
            Transition.model_construct(from_step=step.name, event=step.onward[0], to_step=to.name)
            for step, to in pairwise(self.steps)
            if step.onward
        ]
        exits: dict[str, list[Transition]] = {name: [] for name in self.by_name}
        for transition in sorted(transitions, key=lambda transition: transition.priority):
            exits.setdefault(transition.from_step, []).append(transition)
        return exits
