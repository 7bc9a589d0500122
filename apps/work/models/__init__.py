from apps.work.models.conversations import (
    Ending,
    Execution,
    Interaction,
    InteractionQuerySet,
    InteractionStatus,
    Message,
    MessageRole,
)
from apps.work.models.notifications import Notification, NotificationKind
from apps.work.models.questions import PendingAction, QuestionKind, QuestionStatus, ResumeToken
from apps.work.models.tasks import Activity, ActivityType, Artifact, Result, Task, TaskStatus
from apps.work.models.usage import DailyUsage

__all__ = [
    "Activity",
    "ActivityType",
    "Artifact",
    "DailyUsage",
    "Ending",
    "Execution",
    "Interaction",
    "InteractionQuerySet",
    "InteractionStatus",
    "Message",
    "MessageRole",
    "Notification",
    "NotificationKind",
    "PendingAction",
    "QuestionKind",
    "QuestionStatus",
    "Result",
    "ResumeToken",
    "Task",
    "TaskStatus",
]
