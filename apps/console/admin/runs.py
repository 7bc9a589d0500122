"""Why a run failed and what it used. What was said in it stays private."""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest
from unfold.admin import ModelAdmin, TabularInline

from apps.flows.models import FlowRun, RunStep


class ReadOnly:
    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


class StepInline(ReadOnly, TabularInline):
    model = RunStep
    fields = readonly_fields = [
        "name",
        "model",
        "input_tokens",
        "output_tokens",
        "started_at",
        "finished_at",
    ]


@admin.register(FlowRun)
class RunAdmin(ReadOnly, ModelAdmin):
    list_display = ["created_at", "flow_version", "status", "error_code"]
    list_filter = ["status"]
    list_select_related = ["flow_version"]
    ordering = ["-created_at"]
    fields = [
        "flow_version",
        "status",
        "error_code",
        "error_message",
        "error_cause",
        "parent",
        "created_at",
        "finished_at",
    ]
    inlines = [StepInline]
