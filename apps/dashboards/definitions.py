from typing import Annotated, Literal

from pydantic import Field

from apps.core.definitions import Definition, Name, Order, Ref


class PlacedEntry(Ref):
    role: Literal["standard", "featured", "primary"] = "standard"
    order: Order | None = None


class DashboardDefinition(Definition):
    workspace: Name
    is_default: bool = False
    entries: Annotated[list[PlacedEntry], Field(max_length=200)] = []
