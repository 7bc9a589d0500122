from django.apps import AppConfig


class WorkConfig(AppConfig):
    name = "apps.work"

    def ready(self) -> None:
        from apps.flows.hosts import register_host, run_changed
        from apps.work.actions.turns import HOST
        from apps.work.host import ConversationHost
        from apps.work.projection.conversation import project_run

        register_host(HOST, ConversationHost())
        run_changed.connect(project_run)
