"""Page and API times with 10,000 messages in the install, and with a million.

python -m benchmarks.history
"""

from datetime import timedelta
from statistics import median

import httpx

from benchmarks.harness import running_install, signed_in, time_pages

SIZES = (10_000, 1_000_000)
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


def main() -> None:
    times: dict[str, list[float]] = {}
    with running_install() as install, signed_in(install) as http:
        opened = submit(http).json()["interaction"]["id"]
        for size in SIZES:
            install.stop()
            fill(size)
            install.start()
            for label, path in PAGES.items():
                samples = time_pages(http, *[path.format(id=opened)] * 30)
                times.setdefault(label, []).append(median(samples))
            samples = [submit(http).elapsed.total_seconds() * 1000 for _ in range(10)]
            times.setdefault("API: a request, to the stand-in's reply", []).append(median(samples))
    flat = {label: many <= few * MOST_GROWTH + NOISE_MS for label, (few, many) in times.items()}
    for label, (few, many) in times.items():
        print(f"{label:<42}{few:>6.0f} ms{many:>6.0f} ms  {'flat' if flat[label] else 'GROWS'}")
    raise SystemExit(not all(flat.values()))


if __name__ == "__main__":
    main()
