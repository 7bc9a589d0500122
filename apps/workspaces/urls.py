from django.urls import path

from apps.workspaces import api

urlpatterns = [
    path("workspaces", api.WorkspaceList.as_view(), name="api-workspaces"),
    path("workspaces/<name:workspace>", api.WorkspaceDetail.as_view()),
]
