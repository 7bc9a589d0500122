from django.core.exceptions import ValidationError
from django.core.files import File as Content
from django.db import transaction

from apps.agents.models import Agent
from apps.audit.actions import audit
from apps.core.definitions import Metadata
from apps.core.errors import BadDefinition, Conflict, KeyPath, NotFound
from apps.core.resources import Change
from apps.entries.definitions import EntryDefinition
from apps.entries.fit import misfits
from apps.entries.forms import clean_value
from apps.entries.models import Entry, EntryVersion
from apps.files.actions.storing import check_size, discard_files, shelve_file, store_file
from apps.files.models import File
from apps.flows.actions.publishing import publish_direct_flow, refresh_flow
from apps.flows.models import Flow, FlowVersion


@transaction.atomic
def save_entry(metadata: Metadata, definition: EntryDefinition) -> tuple[Entry, Change]:
    bound_resource(metadata.namespace, definition)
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
    flow_version = _resolve_target(entry.namespace, draft, refresh_agents)
    continuation = resolve_continuation(entry.namespace, draft, refresh_agents)
    flows = filter(None, [flow_version, continuation])
    BadDefinition.raise_any([fault for flow in flows for fault in misfits(draft, flow)])
    live = entry.live
    same_flows = live and (live.flow_version, live.continuation) == (flow_version, continuation)
    if live and same_flows and not entry.has_unpublished_edits:
        return live, False
    latest = entry.versions.order_by("number").last()
    version = entry.versions.create(
        namespace=entry.namespace,
        name=entry.name,
        number=latest.number + 1 if latest else 1,
        definition=draft.content(),
        flow_version=flow_version,
        continuation=continuation,
    )
    _make_live(entry, version, "published")
    return version, True


@transaction.atomic
def unpublish_entry(entry: Entry) -> bool:
    """Stops new conversations and follow-ups. Says whether it was published."""
    entry = Entry.objects.select_for_update().get(pk=entry.pk)
    if was_live := entry.live_id is not None:
        _make_live(entry, None, "unpublished")
    return was_live


@transaction.atomic
def rollback_entry(entry: Entry, number: int) -> EntryVersion:
    """Users meet that version again, with the Flow and Agents that it pins. The draft stays."""
    entry = Entry.objects.select_for_update().get(pk=entry.pk)
    numbers = list(entry.versions.order_by("number").values_list("number", flat=True))
    if number not in numbers:
        known = f"Its versions are 1 to {numbers[-1]}." if numbers else "It was never published."
        raise NotFound(f"Entry '{entry}' has no version {number}. {known}")
    version = entry.versions.get(number=number)
    for flow in filter(None, [version.flow_version, version.continuation]):
        for agent in flow.pinned.values():
            if agent.model_settings and agent.provider_id is None:
                raise Conflict(
                    f"Version {number} cannot run: the provider of '{agent}' was deleted."
                )
        if gone := [key for key, pin in flow.pinned_tools.items() if pin.tool_id is None]:
            raise Conflict(f"Version {number} cannot run: Tool '{gone[0]}' was deleted.")
    if entry.live_id != version.pk:
        _make_live(entry, version, "rolled back")
    return version


def add_entry_file(entry: Entry, content: Content) -> File:
    """An Entry's files are not frozen by publishing: a new handbook is read at once."""
    check_size(content)
    file = store_file(None, content)
    with transaction.atomic():
        shelve_file(file, Entry.objects.select_for_update().get(pk=entry.pk).scope)
        audit("file added", f"Entry {entry}", file.name)
    return file


@transaction.atomic
def remove_entry_file(entry: Entry, file: File) -> None:
    discard_files(entry.scope.files.filter(pk=file.pk))
    audit("file removed", f"Entry {entry}", file.name)


def _make_live(entry: Entry, version: EntryVersion | None, action: str) -> None:
    entry.live = version
    entry.save(update_fields=["live"])
    audit(action, f"Entry {entry}", f"version {version.number}" if version else "")


def bound_resource(namespace: str, definition: EntryDefinition) -> Agent | Flow:
    binding = definition.binding
    path = ("binding", "resourceId")
    model = Agent if binding.kind == "agent" else Flow
    resource = model.referred_to(binding.namespace or namespace, binding.resource_id, *path)
    if isinstance(resource, Flow) and resource.is_system:
        raise BadDefinition("A system Flow cannot be bound. Bind its Agent.", *path)
    return resource


def _resolve_target(namespace: str, draft: EntryDefinition, refresh_agents: bool) -> FlowVersion:
    resource = bound_resource(namespace, draft)
    if isinstance(resource, Agent):
        return publish_direct_flow(resource)
    return live_version(resource, refresh_agents, ("binding", "resourceId"))


def resolve_continuation(
    namespace: str, draft: EntryDefinition, refresh_agents: bool
) -> FlowVersion | None:
    if (target := draft.behavior.conversation.continuation_target) is None:
        return None
    path = ("behavior", "conversation", "continuationTarget")
    flow = Flow.referred_to(target.namespace or namespace, target.flow_resource_id, *path)
    if target.version is None or not flow.spec.enabled:
        return live_version(flow, refresh_agents, path)
    if version := flow.versions.filter(number=target.version).first():
        return version
    raise BadDefinition(f"Flow '{flow}' has no version {target.version}.", *path, "version")


def live_version(flow: Flow, refresh_agents: bool, path: KeyPath) -> FlowVersion:
    if not flow.spec.enabled:
        raise BadDefinition(f"Flow '{flow}' is disabled.", *path)
    if flow.live is None:
        raise BadDefinition(f"Flow '{flow}' has no active version.", *path)
    return refresh_flow(flow) if refresh_agents else flow.live
