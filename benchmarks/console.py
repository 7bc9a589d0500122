"""The Console's Task list and home page with 100,000 Tasks, over HTTP on an embedded install.

python -m benchmarks.console
"""

import random
from datetime import timedelta

from benchmarks.harness import report, running_install, signed_in, time_pages

TASKS = 100_000
PAGES = {
    "Console home": "/console/",
    "Task list": "/console/work/task/",
    "  failed ones, page 20": "/console/work/task/?status=failed&page=20",
    "  one Workspace": "/console/work/task/?workspace=personal",
    "  one person": "/console/work/task/?search=user-7",
    "  a search that finds nothing": "/console/work/task/?search=nothing",
}


def fill() -> None:
    from django.contrib.auth.models import User
    from django.utils import timezone

    from apps.entries.models import EntryVersion
    from apps.work.models import DailyUsage, Interaction, Task
    from apps.workspaces.models import Workspace

    now, chance = timezone.now(), random.Random(1)
    users = User.objects.bulk_create(User(username=f"user-{n}") for n in range(200))
    versions = list(EntryVersion.objects.all())
    same = {"workspace": Workspace.objects.get(), "input_values": {}, "field_values": {}}
    interactions = Interaction.objects.bulk_create(
        Interaction(
            starter=chance.choice(users),
            entry_version=chance.choice(versions),
            title=f"Request {number}",
            status="idle",
            last_activity_at=now,
            **same,
        )
        for number in range(TASKS)
    )
    statuses = ["completed"] * 18 + ["failed", "cancelled"]
    Task.objects.bulk_create(
        Task(interaction=one, status=chance.choice(statuses)) for one in interactions
    )
    DailyUsage.objects.bulk_create(
        DailyUsage(day=now - timedelta(days=day), entry=f"default/e{entry}", tasks=10, tokens=9000)
        for day in range(200)
        for entry in range(50)
    )


def main() -> None:
    with running_install() as install, signed_in(install, admin=True) as http:
        fill()
        met = [report(label, time_pages(http, path), "ms", 200) for label, path in PAGES.items()]
    raise SystemExit(not all(met))


if __name__ == "__main__":
    main()
