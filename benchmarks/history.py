"""Page and API times with 10,000 messages in the install, and with a million.

python -m benchmarks.history
"""

from datetime import timedelta
from functools import partial
from statistics import median

import httpx

from benchmarks.harness import running_install, signed_in, time_pages

FEW, MANY = 10_000, 1_000_000
PEOPLE, MESSAGES_EACH = 200, 10
# What counts as flat, given how much repeats differ.
MOST_GROWTH, NOISE_MS = 1.5, 5
API = "/api/workspaces/personal"
PAGES = {
    "Home": "/w/personal/d/home",
    "A conversation": "/w/personal/interactions/{id}",
    "Conversations": "/w/personal/interactions",
    "Tasks": "/w/personal/tasks",
    "Notifications": "/w/personal/notifications",
    "A search that finds nothing": "/w/personal/interactions?q=nothing",
    "API: conversations": f"{API}/interactions",
    "API: messages": f"{API}/interactions/{{id}}/messages",
    "API: Tasks": f"{API}/tasks",
    "API: notifications": f"{API}/notifications",
}
# In SQL, since building a million model instances takes far longer than storing them.
ADD_MESSAGES = """
    WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < %s)
    INSERT INTO work_message (id, interaction_id, sequence, turn, role, content, ending,
        participant, attachments, citations, unread, created_at)
    SELECT {new_id}, one.id, n, n, 'user', %s, '', '', '[]', '[]', '[]', one.last_activity_at
    FROM work_interaction one CROSS JOIN numbers
    WHERE NOT EXISTS (SELECT 1 FROM work_message WHERE interaction_id = one.id)
"""
NEW_ID = {"sqlite": "lower(hex(randomblob(16)))", "postgresql": "gen_random_uuid()"}


def fill(messages: int) -> None:
    """Everyone has an equal share, the person who is timed included."""
    from django.contrib.auth.models import User
    from django.db import connection, transaction
    from django.utils import timezone

    from apps.work.models import Interaction, Message, Notification, Task

    others = [User(username=f"user-{number}") for number in range(1, PEOPLE)]
    User.objects.bulk_create(others, ignore_conflicts=True)
    users, model, now = list(User.objects.all()), Interaction.objects.all()[0], timezone.now()
    same = {"workspace": model.workspace, "entry_version": model.entry_version, "status": "idle"}
    same |= {"input_values": {}, "field_values": {}, "title": "An earlier request"}
    notice = {"workspace": model.workspace, "kind": "taskCompleted", "read_at": now}
    if connection.vendor == "sqlite":
        connection.cursor().execute("PRAGMA cache_size=-1000000")  # For this process alone.
    with transaction.atomic(), connection.cursor() as cursor:
        made = Interaction.objects.bulk_create(
            Interaction(starter=user, last_activity_at=now - timedelta(seconds=count), **same)
            for count in range(Message.objects.count(), messages, PEOPLE * MESSAGES_EACH)
            for user in users
        )
        Task.objects.bulk_create(Task(interaction=one, status="completed") for one in made)
        Notification.objects.bulk_create(
            Notification(user=one.starter, interaction=one, **notice) for one in made
        )
        statement = ADD_MESSAGES.format(new_id=NEW_ID[connection.vendor])
        cursor.execute(statement, [MESSAGES_EACH, "Some words. " * 25])
    if connection.vendor == "postgresql":
        connection.cursor().execute("VACUUM ANALYZE")  # As its autovacuum would have by then.
    print(f"{Message.objects.count():,} messages on {connection.display_name}")


def submit(http: httpx.Client) -> httpx.Response:
    address, body = f"{API}/entries/prepare-report/interactions", {"values": {"request": "Hello"}}
    return http.post(address, json=body, headers={"Prefer": "wait=30"}).raise_for_status()


def measure(http: httpx.Client, opened: str, repeats: int) -> dict[str, float]:
    times = {
        label: median(time_pages(http, *[path.format(id=opened)] * repeats))
        for label, path in PAGES.items()
    }
    samples = [submit(http).elapsed.total_seconds() * 1000 for _ in range(10)]
    return times | {"API: a request, to the stand-in's reply": median(samples)}


def share_everything() -> None:
    from django.db import connection

    from apps.work.models import Interaction

    Interaction.objects.update(shared=True)
    if connection.vendor == "postgresql":
        connection.cursor().execute("VACUUM ANALYZE")


def main() -> None:
    steps = [(partial(fill, FEW), 30), (partial(fill, MANY), 30), (share_everything, 5)]
    columns = []
    with running_install() as install, signed_in(install) as http:
        opened = submit(http).json()["interaction"]["id"]
        for prepare, repeats in steps:
            install.stop()
            prepare()
            install.start()
            columns.append(measure(http, opened, repeats))
    few, many, shared = columns
    flat = {label: many[label] <= few[label] * MOST_GROWTH + NOISE_MS for label in few}
    for label, is_flat in flat.items():
        verdict = "flat" if is_flat else "GROWS"
        print(f"{label:<42}{few[label]:>5.0f} ms{many[label]:>6.0f} ms  {verdict:<6}", end="")
        print(f"all shared:{shared[label]:>6.0f} ms")
    raise SystemExit(not all(flat.values()))


if __name__ == "__main__":
    main()
