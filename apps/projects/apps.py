from django.apps import AppConfig
from django.db.models.signals import post_delete


class ProjectsConfig(AppConfig):
    name = "apps.projects"

    def ready(self) -> None:
        from apps.files.catalogs import register_keeper
        from apps.files.models import Catalog
        from apps.projects.actions.files import ProjectKeeper
        from apps.projects.entities import close_project_of
        from apps.projects.models import bound_models

        register_keeper(Catalog.PROJECTS, ProjectKeeper())
        for model in bound_models():
            post_delete.connect(close_project_of, model)
