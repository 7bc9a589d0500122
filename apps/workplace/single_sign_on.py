"""Sign-in through the company's OpenID Connect provider. allauth speaks the protocol."""

import logging
from typing import Any

from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.providers.openid_connect import views
from django.conf import settings
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.urls import path
from django.utils.translation import gettext as _

from apps.core.errors import Forbidden, Invalid, Refusal, Unavailable
from apps.core.text import digest_of, is_storable
from apps.workplace.views.errors import refused
from apps.workspaces.actions import follow_claimed_groups, user_for_identity

logger = logging.getLogger(__name__)

MAX_GROUPS = 500


class IdentityAdapter(DefaultSocialAccountAdapter):
    def populate_user(self, request: HttpRequest, sociallogin: Any, data: Any) -> Any:
        # A subject is unique only at its issuer. This is the last hook before it is looked up.
        issuer, account = sociallogin.provider.app.settings["server_url"], sociallogin.account
        account.uid = digest_of(f"{issuer} {account.uid}")
        return sociallogin.user

    def pre_social_login(self, request: HttpRequest, sociallogin: Any) -> None:
        # Only signing in is offered, and not allauth's linking of accounts.
        sociallogin.state["process"] = "login"
        try:
            _admit(sociallogin)
        except Refusal as refusal:
            raise ImmediateHttpResponse(refused(request, refusal)) from refusal

    def on_authentication_error(self, request: HttpRequest, provider: Any, **about: Any) -> None:
        logger.warning("Single sign-on failed: %s %s", about["error"], type(about["exception"]))
        refusal = Invalid(_("Signing in was cancelled or took too long. Start again."))
        raise ImmediateHttpResponse(refused(request, refusal))


def _admit(login: Any) -> None:
    given = login.account.extra_data
    claims = given.get("id_token", {}) | given.get("userinfo", {})
    groups = _groups_in(claims)
    if login.is_existing:
        follow_claimed_groups(login.user, groups)
    if settings.OIDC_REQUIRED_GROUP and settings.OIDC_REQUIRED_GROUP not in groups:
        raise Forbidden(_("Only members of %s may sign in here.") % settings.OIDC_REQUIRED_GROUP)
    if login.is_existing:
        return
    email = str(claims.get("email") or "")
    name = str(claims.get("preferred_username") or email or claims["sub"])
    is_verified = claims.get("email_verified") in (True, "true")
    with transaction.atomic():
        user = user_for_identity(name, email, email_is_verified=is_verified)
        login.user = login.account.user = user
        login.account.save()
        follow_claimed_groups(user, groups)


def _groups_in(claims: dict[str, Any]) -> list[str]:
    given = claims.get(settings.OIDC_GROUPS_CLAIM) or []
    names = [str(name) for name in (given if isinstance(given, list) else [given])]
    if len(names) > MAX_GROUPS:
        raise Invalid(_("Your provider names more than %d groups. Tell an operator.") % MAX_GROUPS)
    return [name for name in names if 0 < len(name) <= 150 and is_storable(name)]


def _visit(request: HttpRequest, provider_id: str, view: Any) -> HttpResponse:
    try:
        return view(request, provider_id)
    except OSError as error:
        logger.warning("The identity provider did not answer: %s", error)
        return refused(request, Unavailable(_("The sign-in provider cannot be reached just now.")))


_LOGIN = "accounts/oidc/<name:provider_id>/login/"
urlpatterns = [
    path(_LOGIN, _visit, {"view": views.login}, name="openid_connect_login"),
    path(f"{_LOGIN}callback/", _visit, {"view": views.callback}, name="openid_connect_callback"),
]
