from django.apps import AppConfig
from django.db.models.signals import post_save


class DashboardsConfig(AppConfig):
    name = "apps.dashboards"

    def ready(self) -> None:
        from apps.dashboards.actions import note_publication

        post_save.connect(note_publication, "entries.Entry")
