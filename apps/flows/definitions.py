from typing import Annotated, Any, Literal

from pydantic import AfterValidator

from apps.core.definitions import Definition, Name, Part
from apps.flows.semver import check_semver


class Target(Part):
    kind: Literal["agent"] = "agent"
    id: Name
    namespace: Name | None = None


class Spec(Part):
    flow_kind: Literal["direct", "routing", "orchestration"]
    target: Target | None = None
    destinations: Any = None
    fallback: Any = None
    strategy: Any = None
    participants: Any = None
    pattern: Any = None


class FlowDefinition(Definition):
    version: Annotated[str, AfterValidator(check_semver)] | None = None
    enabled: bool = True
    publish: bool = True
    activate: bool = True
    metadata: dict[str, Any] = {}
    spec: Spec | None = None
    graph: dict[str, Any] | None = None

    def content(self) -> dict[str, Any]:
        """What a version freezes: all but the instructions for publishing it."""
        instructions = {"version", "enabled", "publish", "activate"}
        return {key: value for key, value in self.as_json().items() if key not in instructions}
