from typing import Any

from django.db import models

from apps.core.data import OrderedJSONField
from apps.core.resources import Resource
from apps.tools.definitions import ToolDefinition, ToolProviderDefinition

# What a server says of one tool: its `name`, `description` and `inputSchema`.
Offer = dict[str, Any]


class ToolProvider(Resource):
    """An MCP server. It is never frozen, so a new address or switching it off acts at once."""

    discovered_at = models.DateTimeField(null=True)
    # The names of the tools that were offered and cannot be used, each with the reason.
    unusable = models.JSONField(default=dict)

    @property
    def spec(self) -> ToolProviderDefinition:
        return ToolProviderDefinition.model_validate(self.definition)


class Tool(Resource):
    """Made by discovery, and named `<provider>.<tool>`."""

    provider = models.ForeignKey(ToolProvider, models.CASCADE, related_name="tools")
    offer = OrderedJSONField()
    # False once the server has stopped offering it. Its settings are kept in case it returns.
    is_offered = models.BooleanField(default=True)

    @property
    def spec(self) -> ToolDefinition:
        return ToolDefinition.model_validate(self.definition)

    @property
    def is_on(self) -> bool:
        return bool(self.definition["enabled"] and self.provider.definition["enabled"])

    @property
    def content(self) -> dict[str, Any]:
        """What publishing freezes."""
        settings = {key: value for key, value in self.definition.items() if key != "enabled"}
        return {"offer": self.offer, "settings": settings}
