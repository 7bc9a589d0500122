"""A Task's activities as people see them, and when its card is worth showing."""

from dataclasses import dataclass, replace
from datetime import timedelta

from django.utils import timezone
from django.utils.translation import gettext as _

from apps.work.models import Activity, ActivityType, Task, TaskStatus

MAX_ACTIVITIES = 200
DURABLE = timedelta(minutes=1)

_AT_WORK = (TaskStatus.PENDING, TaskStatus.RUNNING)
_STATES: dict[str, str] = {
    ActivityType.PROGRESS_STARTED: "current",
    ActivityType.PROGRESS_COMPLETED: "done",
    ActivityType.PROGRESS_FAILED: "failed",
}
_CLOSINGS: dict[str, str] = {
    ActivityType.ACTION_RESOLVED: "done",
    ActivityType.ACTION_EXPIRED: "stopped",
}


@dataclass(frozen=True)
class Milestone:
    words: str
    # One of: done, current, needed, failed, stopped.
    state: str


def words_for(activity: Activity) -> str:
    if not activity.participant:
        return activity.title
    if activity.title == ActivityType.PROGRESS_STARTED.label:
        return _("%s is preparing a response") % activity.participant
    if activity.title == ActivityType.PROGRESS_COMPLETED.label:
        return _("%s prepared a response") % activity.participant
    return f"{activity.participant}: {activity.title}"


class Progress:
    """The Task's latest turn."""

    def __init__(self, task: Task, turn: int) -> None:
        self.task = task
        latest = task.activities.filter(turn=turn).order_by("-sequence")[:MAX_ACTIVITIES]
        self._activities = list(latest)[::-1]
        self.milestones = self._fold()

    def _fold(self) -> list[Milestone]:
        """A step's end takes the place of its start, and an answer that of its question."""
        folded: dict[object, Milestone] = {}
        # Steps that asked a question on their way are listed after it.
        question, interrupted = None, set[object]()
        for activity in self._activities:
            if activity.type in _STATES:
                if question is None and activity.position in interrupted:
                    interrupted.remove(activity.position)
                    folded.pop(activity.position, None)
                folded[activity.position] = Milestone(words_for(activity), _STATES[activity.type])
            elif activity.type == ActivityType.ACTION_REQUIRED:
                folded.pop(question, None)
                interrupted |= {key for key, step in folded.items() if step.state == "current"}
                folded[question := activity.pk] = Milestone(activity.title, "needed")
            elif activity.type in _CLOSINGS:
                folded[question or activity.pk] = Milestone(
                    activity.title, _CLOSINGS[activity.type]
                )
                question = None
        unresolved = {
            "current": self.task.status in _AT_WORK,
            "needed": self.task.status == TaskStatus.ACTION_REQUIRED,
        }
        return [
            step if unresolved.get(step.state, True) else replace(step, state="stopped")
            for step in folded.values()
        ]

    @property
    def current(self) -> list[str]:
        return list(
            dict.fromkeys(step.words for step in self.milestones if step.state == "current")
        )

    @property
    def is_at_work(self) -> bool:
        return self.task.status in _AT_WORK

    @property
    def seconds_until_durable(self) -> float:
        if not self._activities:
            return DURABLE.total_seconds()
        end = timezone.now() if self.is_at_work else self._activities[-1].created_at
        return (DURABLE - (end - self._activities[0].created_at)).total_seconds()

    def shows_card(self, display: str) -> bool:
        """Left to itself, short work stays a plain conversation."""
        if display != "auto":
            return display == "visible"
        finished = sum(a.type == ActivityType.PROGRESS_COMPLETED for a in self._activities)
        is_smooth = self.is_at_work or self.task.status == TaskStatus.COMPLETED
        is_substantial = finished > 1 or self.task.artifact_count > 1
        return not is_smooth or is_substantial or self.seconds_until_durable <= 0
