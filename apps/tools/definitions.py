from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from apps.core.definitions import Address, Definition, Part, VariableName
from apps.workspaces.approvers import Approvers

_Word = Annotated[str, Field(max_length=4000)]
_Variables = dict[VariableName, VariableName]


def _under_their_own_names(given: Any) -> Any:
    return {str(name): name for name in given} if isinstance(given, list) else given


class Server(Part):
    """How to reach an MCP server: a program to run, or an address."""

    transport: Literal["stdio", "streamableHttp"] = "stdio"
    command: _Word | None = None
    arguments: Annotated[list[_Word], Field(max_length=100)] = []
    working_directory: _Word | None = None
    # Each of the program's variables, with the one of ours whose value it gets.
    environment_references: Annotated[
        _Variables,
        Field(max_length=100),
        BeforeValidator(_under_their_own_names, json_schema_input_type=_Variables | list[str]),
    ] = {}
    endpoint: Address | None = None
    token_env: VariableName | None = None

    @property
    def uses_this_machine(self) -> bool:
        """Whether it runs a program here, or is sent one of our variables."""
        return self.transport == "stdio" or self.token_env is not None

    @model_validator(mode="after")
    def _check(self) -> Self:
        program = [self.command, self.arguments, self.working_directory]
        if self.transport == "stdio":
            if not self.command or self.endpoint or self.token_env:
                raise ValueError("stdio takes a 'command', and no 'endpoint' or 'tokenEnv'")
        elif not self.endpoint or any(program) or self.environment_references:
            raise ValueError("streamableHttp takes an 'endpoint', and nothing about a program")
        return self


class ToolProviderDefinition(Definition):
    provider_type: Literal["mcp"] = "mcp"
    enabled: bool = True
    mcp: Server
    timeout_seconds: Annotated[int, Field(ge=1, le=1800)] = 60


class ToolDefinition(Definition):
    enabled: bool = False
    requires_approval: bool = False
    approvers: Approvers | None = None
    safe_to_repeat: bool = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.approvers and not self.requires_approval:
            raise ValueError("'approvers' are asked only with 'requiresApproval: true'")
        return self

    def no_laxer_than(self, published: "ToolDefinition") -> "ToolDefinition":
        """Tightening a tool acts at once. Loosening it takes a new publication."""
        named, now = published.approvers, self.approvers
        if named and now:
            stricter = {
                "required": max(named.required, now.required),
                "allow_requester": named.allow_requester and now.allow_requester,
            }
            is_fewer = set(now.users) <= set(named.users) and set(now.groups) <= set(named.groups)
            named = (now if is_fewer else named).model_copy(update=stricter)
        return self.model_copy(
            update={
                "requires_approval": self.requires_approval or published.requires_approval,
                "approvers": named or now,
                "safe_to_repeat": self.safe_to_repeat and published.safe_to_repeat,
            }
        )
