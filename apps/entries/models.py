from django.db import models

from apps.agents.choice import default_model, model_for
from apps.core.resources import Resource, Version
from apps.entries.definitions import EntryDefinition
from apps.files.models import Catalog, Scope
from apps.flows.models import AgentPin, FlowVersion


class Entry(Resource):
    """The draft that operators edit. Users only ever meet `live`."""

    live = models.ForeignKey("EntryVersion", models.PROTECT, null=True, related_name="+")

    class Meta(Resource.Meta):
        verbose_name_plural = "entries"

    @property
    def spec(self) -> EntryDefinition:
        return EntryDefinition.model_validate(self.definition)

    @property
    def scope(self) -> Scope:
        return Scope(Catalog.ENTRIES, str(self.pk))

    @property
    def has_unpublished_edits(self) -> bool:
        return self.live is None or self.live.definition != self.spec.content()


class EntryVersion(Version):
    entry = models.ForeignKey(Entry, models.SET_NULL, null=True, related_name="versions")
    number = models.PositiveIntegerField()
    flow_version = models.ForeignKey(FlowVersion, models.PROTECT, related_name="entry_versions")
    # What answers follow-ups, if that is another Flow.
    continuation = models.ForeignKey(FlowVersion, models.PROTECT, null=True, related_name="+")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["entry", "number"], name="unique_entry_version"),
        ]

    @property
    def spec(self) -> EntryDefinition:
        return self.parsed(EntryDefinition)

    @property
    def scope(self) -> Scope:
        return Scope(Catalog.ENTRIES, str(self.entry_id))

    @property
    def project_mode(self) -> str:
        """One of: none, preferred, required."""
        return self.spec.workspace_scope.mode.removeprefix("project-")

    @property
    def display_name(self) -> str:
        return self.spec.display_name or self.name


def stand_in_answers(version: EntryVersion | None = None) -> bool:
    """Whether the offline stand-in answers for this Entry or, given none, for the install."""
    if version is None:
        return default_model().is_stand_in
    pins = AgentPin.objects.filter(
        flow_version__in=[version.flow_version_id, version.continuation_id]
    )
    agents = [pin.agent_version for pin in pins.select_related("agent_version__provider")]
    on_default = [agent for agent in agents if agent.model_settings is None]
    on_their_own = [agent for agent in agents if agent.provider]
    return any(model_for(agent).is_stand_in for agent in on_default[:1] + on_their_own)
