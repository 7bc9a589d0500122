import uuid

from apps.core.tasks import background_task
from apps.flows.actions.runs import ADVANCE_TASK
from apps.flows.engine.driver import drive

background_task(ADVANCE_TASK, lambda run_id: drive(uuid.UUID(run_id)))
