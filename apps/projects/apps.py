from django.apps import AppConfig


class ProjectsConfig(AppConfig):
    name = "apps.projects"

    def ready(self) -> None:
        from apps.files.catalogs import register_keeper
        from apps.files.models import Catalog
        from apps.projects.actions.files import ProjectKeeper

        register_keeper(Catalog.PROJECTS, ProjectKeeper())
