from django.core.exceptions import ValidationError
from django.db import transaction

from apps.agents.models import Agent
from apps.core.definitions import Metadata
from apps.core.errors import BadDefinition, Unsupported
from apps.core.resources import Change
from apps.entries.definitions import FILE_TYPES, EntryDefinition
from apps.entries.forms import clean_value
from apps.entries.models import Entry, EntryVersion
from apps.flows.actions.publishing import publish_direct_flow, refresh_flow
from apps.flows.models import Flow, FlowVersion


@transaction.atomic
def save_entry(metadata: Metadata, definition: EntryDefinition) -> tuple[Entry, Change]:
    _bound_resource(metadata.namespace, definition)
    for index, field in enumerate(definition.presentation.fields):
        if field.default_value is not None:
            try:
                clean_value(field.model_copy(update={"required": False}), field.default_value)
            except ValidationError as error:
                path = ("presentation", "fields", index, "defaultValue")
                raise BadDefinition(" ".join(error.messages), *path) from error
    return Entry.store(metadata, definition)


@transaction.atomic
def publish_entry(entry: Entry, *, refresh_agents: bool = True) -> tuple[EntryVersion, bool]:
    """Make the draft what users meet. Says whether that changed anything.

    Without `refresh_agents`, a bound Flow is pinned exactly as it was last published.
    """
    entry = Entry.objects.select_for_update().get(pk=entry.pk)
    draft = entry.spec
    _refuse_unsupported(draft)
    flow_version = _resolve_target(entry.namespace, draft, refresh_agents)
    if entry.live and not entry.has_unpublished_edits and entry.live.flow_version == flow_version:
        return entry.live, False
    latest = entry.versions.order_by("number").last()
    entry.live = entry.versions.create(
        namespace=entry.namespace,
        name=entry.name,
        number=latest.number + 1 if latest else 1,
        definition=draft.content(),
        flow_version=flow_version,
    )
    entry.save(update_fields=["live"])
    return entry.live, True


def _bound_resource(namespace: str, definition: EntryDefinition) -> Agent | Flow:
    binding = definition.binding
    path = ("binding", "resourceId")
    model = Agent if binding.kind == "agent" else Flow
    resource = model.referred_to(binding.namespace or namespace, binding.resource_id, *path)
    if isinstance(resource, Flow) and resource.is_system:
        raise BadDefinition("A system Flow cannot be bound. Bind its Agent.", *path)
    return resource


def _resolve_target(namespace: str, draft: EntryDefinition, refresh_agents: bool) -> FlowVersion:
    resource = _bound_resource(namespace, draft)
    if isinstance(resource, Agent):
        return publish_direct_flow(resource)
    if not resource.spec.enabled:
        raise BadDefinition(f"Flow '{resource}' is disabled.", "binding", "resourceId")
    if resource.live is None:
        raise BadDefinition(f"Flow '{resource}' has no active version.", "binding", "resourceId")
    return refresh_flow(resource) if refresh_agents else resource.live


def _refuse_unsupported(draft: EntryDefinition) -> None:
    presentation = draft.presentation
    for index, field in enumerate(presentation.fields):
        if field.type in FILE_TYPES:
            raise Unsupported(f"{field.type} fields", "presentation", "fields", index, "type")
    if presentation.allow_attachments:
        raise Unsupported("attachments", "presentation", "allowAttachments")
    if presentation.progress.visibility == "detailed":
        raise Unsupported("detailed progress", "presentation", "progress")
    if presentation.task.display == "visible":
        raise Unsupported("Task cards", "presentation", "task")
    if draft.behavior.conversation.continuation_target:
        raise Unsupported("continuationTarget", "behavior", "conversation", "continuationTarget")
    if draft.workspace_scope.mode != "none":
        raise Unsupported("Projects", "workspaceScope", "mode")
