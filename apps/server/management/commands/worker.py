from typing import Any

from apps.agents.choice import default_model
from apps.core.commands import ProductCommand
from apps.core.process import release_database, stopping
from apps.server.install import require_redis
from apps.server.worker import hand_back_and_exit, start_worker, stop_on_signals


class Command(ProductCommand):
    help = "Run Flows, as one process of a scaled install."
    prepares_install = False

    def handle(self, *args: Any, **options: Any) -> None:
        require_redis()
        self.stdout.write(f"The worker is starting. The default model is {default_model().label}.")
        self.stdout.flush()
        release_database()
        stop_on_signals()
        worker = start_worker()
        while worker.is_alive() and not stopping.wait(0.5):
            pass
        hand_back_and_exit(0 if stopping.is_set() else 1)
