"""For Prometheus. All but the request times come from the database, so any process gives them."""

from collections.abc import Iterator

from django.db.models import Sum
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from apps.console.home import summary
from apps.files.models import File
from apps.flows.models import FlowRun
from apps.server.middleware import REQUEST_SECONDS
from apps.work.models import DailyUsage, Mail


class _Install(Collector):
    def collect(self) -> Iterator[Metric]:
        now = summary()
        tasks = GaugeMetricFamily("workplace_tasks", "Tasks by status.", labels=["status"])
        for status, count in now["counts"].items():
            tasks.add_metric([status], count)
        yield tasks
        alive = GaugeMetricFamily("workplace_processes", "Those that are alive.", labels=["role"])
        for role in ("worker", "parser", "sweeper"):
            alive.add_metric(
                [role], sum(p["isAlive"] for p in now["processes"] if p["role"] == role)
            )
        yield alive
        for name, about, value in [
            ("queued_runs", "Runs that wait for a worker.", now["queue"]["length"]),
            ("queue_age_seconds", "How long the oldest has waited.", now["queue"]["oldestSeconds"]),
            (
                "held_runs",
                "Runs that wait behind their owner's others.",
                FlowRun.objects.held().count(),
            ),
            (
                "unparsed_files",
                "Files yet to be read.",
                File.objects.exclude(parse_due_at=None).count(),
            ),
            (
                "retried_mails",
                "Mails that are being tried again.",
                Mail.objects.filter(attempts__gt=1).count(),
            ),
        ]:
            yield GaugeMetricFamily(f"workplace_{name}", about, value)
        yield from _usage()


def _usage() -> Iterator[Metric]:
    started = CounterMetricFamily("workplace_started_tasks", "Tasks begun.", labels=["entry"])
    tokens = CounterMetricFamily("workplace_tokens", "Tokens in and out.", labels=["entry"])
    totals = DailyUsage.objects.values_list("entry").annotate(Sum("tasks"), Sum("tokens"))
    for entry, task_count, token_count in totals:
        started.add_metric([entry], task_count)
        tokens.add_metric([entry], token_count)
    yield from (started, tokens)


def exposition() -> bytes:
    registry = CollectorRegistry()
    registry.register(_Install())
    registry.register(REQUEST_SECONDS)
    return generate_latest(registry)
