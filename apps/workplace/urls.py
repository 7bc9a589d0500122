from allauth.account import views as allauth
from django.conf import settings
from django.urls import include, path

from apps.workplace import accounts
from apps.workplace.views import (
    approvals,
    conversations,
    dashboards,
    notifications,
    projects,
    setup,
    sources,
    styles,
    tasks,
    writing,
)

_CONVERSATION = "interactions/<uuid:interaction>"

_PROJECT = "projects/<uuid:project>"
_in_workspace = [
    path("d/<name:dashboard>", dashboards.dashboard, name="dashboard"),
    path("entries/<name:namespace>/<name:entry>", dashboards.entry, name="entry"),
    path("recent", conversations.recent, name="recent"),
    path("interactions", conversations.index, name="conversations"),
    path(_CONVERSATION, conversations.conversation, name="conversation"),
    path(f"{_CONVERSATION}/earlier/<int:before>", conversations.earlier, name="earlier"),
    path(f"{_CONVERSATION}/since/<int:first>", conversations.since, name="since"),
    path(f"{_CONVERSATION}/export", conversations.export, name="export"),
    path(f"{_CONVERSATION}/send", writing.send, name="send"),
    path(f"{_CONVERSATION}/answer/<uuid:question>", writing.answer, name="answer"),
    path(f"{_CONVERSATION}/stop/<int:turn>", writing.stop, name="stop"),
    path(f"{_CONVERSATION}/pause", writing.act, {"verb": "pause"}, name="pause"),
    path(f"{_CONVERSATION}/resume", writing.act, {"verb": "resume"}, name="resume"),
    path(f"{_CONVERSATION}/retry", writing.act, {"verb": "retry"}, name="retry"),
    path(f"{_CONVERSATION}/change", writing.change, name="change"),
    path(f"{_CONVERSATION}/delete", writing.delete, name="delete"),
    path(f"{_CONVERSATION}/seen", notifications.seen, name="seen"),
    path(f"{_CONVERSATION}/sources/<uuid:message>/<int:number>", sources.source, name="source"),
    path(f"{_CONVERSATION}/files/<uuid:file>", sources.preview, name="conversation-file"),
    path(
        f"{_CONVERSATION}/files/<uuid:file>/content", sources.content, name="conversation-download"
    ),
    path("projects", projects.create, name="project-create"),
    path(_PROJECT, projects.detail, name="project"),
    path(f"{_PROJECT}/change", projects.change, name="project-change"),
    path(f"{_PROJECT}/enter", projects.enter, name="project-enter"),
    path(f"{_PROJECT}/files", projects.files, name="project-files"),
    path(f"{_PROJECT}/files/<uuid:file>", projects.preview, name="project-file"),
    path(f"{_PROJECT}/files/<uuid:file>/delete", projects.discard, name="project-discard"),
    path(
        "tasks/<uuid:task>/artifacts/<uuid:artifact>/save",
        writing.save_artifact,
        name="save-artifact",
    ),
    path("tasks", tasks.index, name="tasks"),
    path("tasks/<uuid:task>", tasks.detail, name="task"),
    path("tasks/<uuid:task>/state", tasks.state, name="task-state"),
    path("tasks/<uuid:task>/outputs", tasks.outputs, name="task-outputs"),
    path("tasks/<uuid:task>/receipt", tasks.receipt, name="receipt"),
    path("approvals/<uuid:question>", approvals.approval, name="approval"),
    path("notifications/mail", notifications.choose_mail, name="choose-mail"),
    path("notifications", notifications.index, name="notifications"),
    path("notifications/read-all", notifications.read_all, name="read-all"),
    *(
        path(f"summary/{part}", dashboards.summary, {"part": part}, name=f"summary-{part}")
        for part in ("conversations", "tasks", "notifications")
    ),
]

urlpatterns = [
    path("", dashboards.home, name="home"),
    path("w/<name:workspace>", dashboards.workspace_home, name="workspace"),
    path("w/<name:workspace>/", include(_in_workspace)),
    # Beside the sheets that it joins, so that their relative addresses hold.
    path("static/css/workplace.css", styles.joined, name="styles"),
    path("connect-a-model", setup.connect_model, name="connect-model"),
    path("setup", setup.first_administrator, name="setup"),
    path("invitation", setup.invitation, name="invitation"),
    # Only these of allauth's pages: there is no sign-up, and no mail to reset a password by.
    path("accounts/login/", allauth.login, name="account_login"),
    path("accounts/logout/", allauth.logout, name="account_logout"),
    path("accounts/inactive/", allauth.account_inactive, name="account_inactive"),
    path("accounts/password/change/", allauth.password_change, name="account_change_password"),
    path("accounts/password/set/", accounts.set_password, name="account_set_password"),
]
if settings.SOCIALACCOUNT_PROVIDERS:
    urlpatterns.append(path("", include("apps.workplace.single_sign_on")))
