"""Tool providers and their tools."""

from typing import Any

from django.contrib import admin, messages
from django.db.models import Prefetch, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from apps.console.actions import switch_tools
from apps.console.admin.base import Context
from apps.console.admin.resources import ResourceAdmin
from apps.console.diffs import differences
from apps.console.forms.tools import ToolForm, ToolProviderForm
from apps.console.navigation import console_url
from apps.entries.dependencies import live_tool_pins
from apps.tools.actions import discover_tools
from apps.tools.models import Tool, ToolProvider


def _with_live_pins(tools: QuerySet[Tool]) -> QuerySet[Tool]:
    live = Prefetch("pins", live_tool_pins(), to_attr="live_pins")
    return tools.select_related("provider").prefetch_related(live)


def _drifted_pins(tool: Any) -> list[Any]:
    return [pin for pin in tool.live_pins if pin.content["offer"] != tool.offer]


def _state_of(tool: Tool) -> str:
    if not tool.is_offered:
        return "No longer offered"
    return ("On" if tool.is_on else "Off") + ", changed since it was published" * bool(
        _drifted_pins(tool)
    )


@admin.register(ToolProvider)
class ToolProviderAdmin(ResourceAdmin):
    editor = ToolProviderForm
    template = "tool_provider.html"
    list_display = ["title", "identifier", "server", "discovered_at"]
    row_routes = {"discover": ("POST", "change")}

    def server(self, provider: ToolProvider) -> str:
        spec = provider.spec
        return f"{spec.mcp.endpoint or spec.mcp.command}" + " (switched off)" * (not spec.enabled)

    def panels(self, request: HttpRequest, resource: Any) -> Context:
        tools = _with_live_pins(resource.tools.order_by("name")) if resource else []
        return {"tools": [(tool, _state_of(tool)) for tool in tools]}

    def discover(self, request: HttpRequest, provider: ToolProvider) -> HttpResponse:
        discover_tools(provider)
        messages.success(request, "Its tools are up to date. A new one starts switched off.")
        return redirect(console_url(provider))


@admin.register(Tool)
class ToolAdmin(ResourceAdmin):
    editor = ToolForm
    template = "tool.html"
    list_display = ["title", "identifier", "state", "needs_approval", "safe_to_repeat"]
    actions = ["switch_on", "switch_off", "delete_selected"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def get_queryset(self, request: HttpRequest) -> QuerySet[Tool]:
        return _with_live_pins(super().get_queryset(request))

    def state(self, tool: Tool) -> str:
        return _state_of(tool)

    @admin.display(boolean=True)
    def needs_approval(self, tool: Tool) -> bool:
        return tool.spec.requires_approval

    @admin.display(boolean=True)
    def safe_to_repeat(self, tool: Tool) -> bool:
        return tool.spec.safe_to_repeat

    @admin.action(description="Switch on", permissions=["change"])
    def switch_on(self, request: HttpRequest, queryset: QuerySet[Tool]) -> None:
        switch_tools(queryset, enabled=True)

    @admin.action(description="Switch off", permissions=["change"])
    def switch_off(self, request: HttpRequest, queryset: QuerySet[Tool]) -> None:
        switch_tools(queryset, enabled=False)

    def panels(self, request: HttpRequest, resource: Any) -> Context:
        title = "From what is published to what the server offers"
        drift = [
            differences({title: pin.content["offer"]}, {title: resource.offer})
            for pin in _drifted_pins(resource)[:1]
        ]
        return {"drift": drift and drift[0]}
