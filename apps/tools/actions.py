import re
from contextlib import closing

from django.db import transaction
from django.utils import timezone

from apps.audit.actions import audit
from apps.core.data import measure
from apps.core.definitions import Metadata, nearest
from apps.core.errors import BadDefinition
from apps.core.process import release_database
from apps.core.resources import Change
from apps.core.schemas import check_schema
from apps.tools.definitions import ToolDefinition, ToolProviderDefinition
from apps.tools.models import Offer, Tool, ToolProvider
from apps.tools.outcomes import Unreachable

MAX_OFFER_CHARACTERS = 100_000


def ask_for_offers(definition: ToolProviderDefinition) -> list[Offer] | None:
    """Slow, so call it outside a transaction. A provider that is switched off is not asked."""
    if not definition.enabled:
        return None
    from apps.tools.client import Connection

    try:
        with closing(Connection(definition.mcp)) as connection:
            return connection.offers()
    except Unreachable as error:
        said = f" It said: {' '.join(error.last_words.split())}" * bool(error.last_words)
        cause = str(error).rstrip(".")
        raise BadDefinition(f"Its tools could not be listed. {cause}.{said}", "mcp") from None


@transaction.atomic
def save_tool_provider(
    metadata: Metadata, definition: ToolProviderDefinition, offers: list[Offer] | None
) -> tuple[ToolProvider, Change]:
    provider, change = ToolProvider.store(metadata, definition)
    if offers is not None and record_offers(provider, offers) and change == Change.UNCHANGED:
        change = Change.UPDATED
    return provider, change


def discover_tools(provider: ToolProvider) -> None:
    release_database()
    if (offers := ask_for_offers(provider.spec)) is None:
        raise BadDefinition("Switch the provider on first.")
    record_offers(provider, offers)


@transaction.atomic
def record_offers(provider: ToolProvider, offers: list[Offer]) -> bool:
    """A new tool starts disabled. Says whether the server's offer has changed."""
    provider = ToolProvider.objects.select_for_update().get(pk=provider.pk)
    others = Tool.objects.filter(namespace=provider.namespace).exclude(provider=provider)
    taken = set(others.values_list("name", flat=True))
    usable: dict[str, Offer] = {}
    provider.unusable = {}
    for offer in offers:
        name = f"{provider.name}.{re.sub('[^A-Za-z0-9_.-]', '_', offer['name'])}"
        if fault := _fault_of(offer, name, name in taken or name in usable):
            provider.unusable[name[:200]] = fault
        else:
            usable[name] = offer
    known = {tool.name: tool for tool in provider.tools.all()}
    changed = {name for name, tool in known.items() if tool.is_offered and name not in usable}
    provider.tools.filter(name__in=changed).update(is_offered=False)
    for name, offer in usable.items():
        if name not in known:
            blank = ToolDefinition().as_json()
            provider.tools.create(
                namespace=provider.namespace, name=name, definition=blank, offer=offer
            )
        elif known[name].offer != offer or not known[name].is_offered:
            provider.tools.filter(name=name).update(offer=offer, is_offered=True)
        else:
            continue
        changed.add(name)
    provider.discovered_at = timezone.now()
    provider.save(update_fields=["discovered_at", "unusable"])
    if changed:
        audit("tools discovered", f"ToolProvider {provider}", ", ".join(sorted(changed)))
    return bool(changed)


def _fault_of(offer: Offer, name: str, is_taken: bool) -> str:
    if is_taken or len(name) > 128:
        return "Its name is taken, or longer than 128 characters with the provider's."
    try:
        measure(offer, MAX_OFFER_CHARACTERS)
        check_schema(offer["inputSchema"])
    except ValueError as error:
        return str(error)
    return ""


@transaction.atomic
def save_tool(metadata: Metadata, definition: ToolDefinition) -> tuple[Tool, Change]:
    tool_named(metadata.namespace, metadata.name)
    return Tool.store(metadata, definition)


def tool_named(namespace: str, name: str, *path: str | int) -> Tool:
    tools = Tool.objects.filter(namespace=namespace)
    if tool := tools.filter(name=name).first():
        return tool
    known = list(tools.filter(is_offered=True).values_list("name", flat=True))
    hint = f"The nearest is '{nearest(name, known)}'." if known else "Apply its ToolProvider."
    raise BadDefinition(f"No server has offered a Tool '{namespace}/{name}'. {hint}", *path)
