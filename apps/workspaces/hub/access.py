"""Who is on a socket, and whether they still may be."""

import uuid
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import urlsplit

from django.conf import settings
from django.contrib.auth.models import AnonymousUser, User
from django.contrib.sessions.models import Session
from django.db.models import Exists, QuerySet
from django.db.models.functions import Now
from django.http.request import split_domain_port, validate_host
from knox.models import AuthToken
from rest_framework.exceptions import AuthenticationFailed

from apps.core.process import release_database
from apps.core.queries import RepeatedQuery
from apps.workspaces.authentication import BearerAuthentication


@dataclass(frozen=True)
class Caller:
    user: User
    token_digest: str | None = None
    session_key: str | None = None

    def workspaces(self) -> dict[str, str] | None:
        """The names of the caller's Workspaces by id; None once their credential is void."""
        try:
            rows = self._memberships.rows()
        finally:
            release_database()
        return {str(uuid.UUID(str(pk))): name for pk, name in rows if pk} if rows else None

    @cached_property
    def _memberships(self) -> RepeatedQuery:
        users = User.objects.filter(pk=self.user.pk, is_active=True)
        credential: QuerySet
        if self.token_digest:
            credential = AuthToken.objects.filter(digest=self.token_digest)
        else:
            credential = Session.objects.filter(pk=self.session_key, expire_date__gt=Now())
            # A change of password ends the user's other sessions.
            users = users.filter(password=self.user.password)
        columns = ("memberships__workspace_id", "memberships__workspace__name")
        return RepeatedQuery(users.filter(Exists(credential)).values_list(*columns))


def identify(
    headers: dict[str, str],
    access_token: str,
    cookie_user: User | AnonymousUser,
    session_key: str | None,
) -> Caller | None:
    """`headers` has lower-case names. A wrong token never falls back to the cookie."""
    scheme, _, header_token = headers.get("authorization", "").partition(" ")
    token = header_token.strip() if scheme.lower() == "bearer" else access_token
    if token:
        try:
            user, stored = BearerAuthentication().authenticate_credentials(token.encode())
        except AuthenticationFailed:
            return None
        return Caller(user, token_digest=stored.digest)
    if cookie_user.is_authenticated and _is_own_origin(headers):
        return Caller(cookie_user, session_key=session_key)
    return None


def _is_own_origin(headers: dict[str, str]) -> bool:
    """A browser sends our cookie with any site's socket, so the site has to be ours."""
    origin, host = headers.get("origin", ""), headers.get("host", "")
    if origin in settings.CSRF_TRUSTED_ORIGINS:
        return True
    if urlsplit(settings.PUBLIC_ORIGIN).netloc == host:
        return False
    known_host = validate_host(split_domain_port(host)[0], settings.ALLOWED_HOSTS)
    return known_host and origin == f"http://{host}"
