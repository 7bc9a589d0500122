from allauth.account.decorators import secure_admin_login
from django.contrib import admin

from apps.console.admin import people, runs

__all__ = ["people", "runs"]

# The admin's own sign-in form has no rate limit.
admin.site.login = secure_admin_login(admin.site.login)  # type: ignore[method-assign]
