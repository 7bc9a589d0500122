from django.urls import path

from apps.work.api import interactions, tasks

_INTERACTION = "interactions/<uuid:interaction>"
_TASK = "tasks/<uuid:task>"

urlpatterns = [
    path("entries/<name:entry>/interactions", interactions.Submit.as_view()),
    path(
        "namespaces/<name:namespace>/entries/<name:entry>/interactions",
        interactions.Submit.as_view(),
    ),
    path("interactions", interactions.InteractionList.as_view()),
    path(_INTERACTION, interactions.InteractionDetail.as_view()),
    path(f"{_INTERACTION}/messages", interactions.Messages.as_view()),
    path(f"{_INTERACTION}/stop", interactions.Stop.as_view()),
    path(f"{_INTERACTION}/retry", interactions.Retry.as_view()),
    path("tasks", tasks.TaskList.as_view()),
    path(_TASK, tasks.TaskDetail.as_view()),
    path(f"{_TASK}/results", tasks.Results.as_view()),
]
