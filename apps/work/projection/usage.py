from django.db.models import F
from django.utils import timezone

from apps.work.models import DailyUsage, Interaction


def count_usage(interaction: Interaction, *, tasks: int = 0, tokens: int = 0) -> None:
    if not (tasks or tokens):
        return
    key = {"day": timezone.now().date(), "entry": interaction.entry_version.resource_id}
    more = {"tasks": F("tasks") + tasks, "tokens": F("tokens") + tokens}
    while not DailyUsage.objects.filter(**key).update(**more):
        DailyUsage.objects.bulk_create([DailyUsage(**key)], ignore_conflicts=True)
