from allauth.account.decorators import secure_admin_login
from django.contrib import admin

from apps.console.admin import audit, entries, flows, models, packs, people, tasks, tools

__all__ = ["audit", "entries", "flows", "models", "packs", "people", "tasks", "tools"]

# The admin's own sign-in form has no rate limit.
admin.site.login = secure_admin_login(admin.site.login)  # type: ignore[method-assign]
admin.site.index_template = "console/home.html"
