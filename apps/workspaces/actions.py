import re
import secrets
from collections.abc import Sequence
from datetime import timedelta

from allauth.socialaccount.models import SocialAccount
from django.contrib.auth.models import Group, User
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from knox.models import AuthToken

from apps.audit.actions import audit
from apps.core.definitions import Metadata
from apps.core.errors import Conflict, Invalid
from apps.core.resources import Change, upsert
from apps.core.text import digest_of
from apps.workspaces.definitions import WorkspaceDefinition
from apps.workspaces.models import ClaimedGroup, Invitation, Membership, Role, Workspace

INVITATION_LIFETIME = timedelta(days=7)


@transaction.atomic
def save_workspace(metadata: Metadata, definition: WorkspaceDefinition) -> tuple[Workspace, Change]:
    """The first Workspace of an install becomes its default."""
    others = Workspace.objects.exclude(name=metadata.name)
    return upsert(
        Workspace,
        {"name": metadata.name},
        display_name=definition.display_name or metadata.name,
        description=definition.description,
        shares_by_default=definition.shares_by_default,
        is_default=not others.filter(is_default=True).exists(),
        tags=metadata.tags,
        annotations=metadata.annotations,
    )


@transaction.atomic
def add_user(
    username: str,
    *,
    password: str | None = None,
    email: str = "",
    admin: bool = False,
    workspaces: Sequence[Workspace] = (),
    role: str | None = None,
    groups: Sequence[str] = (),
) -> User:
    """With no password the user can use API tokens only."""
    # Sign-in ignores case, so two names that differ only in it could not be told apart.
    if User.objects.filter(username__iexact=username).exists():
        raise Conflict(f"A user named '{username}' exists already.")
    user = User(username=username, email=email, is_staff=admin, is_superuser=admin)
    user.set_password(password)
    try:
        user.full_clean()
        for name in groups:
            Group(name=name).clean_fields()
        if password is not None:
            validate_password(password, user)
    except ValidationError as error:
        errors = getattr(error, "message_dict", {"password": error.messages})
        raise Invalid.by_field(errors) from error
    user.save()
    user.groups.set(Group.objects.get_or_create(name=name)[0] for name in groups)
    role = role or (Role.OPERATOR if admin else Role.MEMBER)
    for workspace in workspaces:
        set_membership(workspace, user, role)
    if not workspaces:
        join_default_workspace(user, role)
    return user


def user_for_identity(username: str, email: str, *, email_is_verified: bool) -> User:
    """For a first single sign-on: the account here that has the address, or a new one."""
    if not User.objects.exists():
        raise Conflict("Create the first administrator first, by the link that the server printed.")
    if email and email_is_verified:
        # One that has an identity may have got its address from it, unverified.
        match list(User.objects.filter(email__iexact=email, socialaccount=None)[:2]):
            case [user]:
                return user
    username = re.sub(r"[^\w.@+-]+", "-", username)[:150]
    # Approvers are named by user name, so nobody is given another's, or one like it.
    if User.objects.filter(username__iexact=username).exists():
        raise Conflict(
            f"An account named '{username}' exists already. If it is yours, an operator can "
            "give it the address that your provider has verified, and unlink any earlier identity."
        )
    return add_user(username, email=email)


@transaction.atomic
def unlink_identity(user: User) -> None:
    if SocialAccount.objects.filter(user=user).delete()[0]:
        audit("identity unlinked", user)


@transaction.atomic
def follow_claimed_groups(user: User, names: Sequence[str]) -> None:
    """Groups that an operator gave the user are left alone."""
    claimed = ClaimedGroup.objects.filter(user=user)
    if lapsed := list(claimed.exclude(group__name__in=names).values_list("group", flat=True)):
        user.groups.remove(*lapsed)
        claimed.filter(group__in=lapsed).delete()
    held = set(user.groups.values_list("name", flat=True))
    if fresh := [Group.objects.get_or_create(name=name)[0] for name in sorted(set(names) - held)]:
        user.groups.add(*fresh)
        ClaimedGroup.objects.bulk_create(ClaimedGroup(user=user, group=group) for group in fresh)


def join_default_workspace(user: User, role: str = Role.MEMBER) -> None:
    for workspace in Workspace.objects.filter(is_default=True):
        set_membership(workspace, user, role)


@transaction.atomic
def add_first_administrator(username: str, password: str) -> User:
    # Two people with the link take turns on this row, and the second finds a user.
    Workspace.objects.select_for_update().filter(is_default=True).first()
    if User.objects.exists():
        raise Conflict("This install has its first administrator already.")
    return add_user(username, password=password, admin=True)


@transaction.atomic
def set_membership(workspace: Workspace, user: User, role: str) -> Membership:
    membership, change = upsert(Membership, {"workspace": workspace, "user": user}, role=role)
    if change != Change.UNCHANGED:
        audit("membership set", user, f"{role} of {workspace.name}")
    return membership


@transaction.atomic
def remove_membership(membership: Membership) -> None:
    audit("membership removed", membership.user, membership.workspace.name)
    membership.delete()


@transaction.atomic
def create_token(user: User) -> str:
    """The token itself is returned once; the database keeps its hash and first characters."""
    if not user.is_active:
        raise Conflict(f"'{user}' is deactivated, so a token would not work.")
    stored, token = AuthToken.objects.create(user)
    audit("token created", user, f"{stored.token_key[:6]}…")
    return str(token)


@transaction.atomic
def revoke_token(token: AuthToken) -> None:
    audit("token revoked", token.user, f"{token.token_key[:6]}…")
    token.delete()


@transaction.atomic
def invite(workspace: Workspace, role: str, note: str = "") -> tuple[Invitation, str]:
    """The token for the link is returned this once."""
    token = secrets.token_urlsafe(32)
    invitation = Invitation.objects.create(
        digest=digest_of(token),
        workspace=workspace,
        role=role,
        note=note,
        expires_at=timezone.now() + INVITATION_LIFETIME,
    )
    audit("invited", invitation, note)
    return invitation, token


@transaction.atomic
def withdraw_invitation(invitation: Invitation) -> None:
    audit("invitation withdrawn", invitation)
    invitation.delete()


def open_invitation(token: str) -> QuerySet[Invitation]:
    return Invitation.objects.filter(
        digest=digest_of(token), accepted_by="", expires_at__gt=timezone.now()
    )


@transaction.atomic
def accept_invitation(
    token: str, user: User | None, username: str = "", password: str = ""
) -> User:
    """Without a user, one is created. Someone who is a member already keeps their role."""
    invitation = open_invitation(token).select_for_update().first()
    if invitation is None:
        raise Conflict("This invitation was used or withdrawn, or it expired.")
    workspace, role = invitation.workspace, invitation.role
    if user is None:
        user = add_user(username, password=password, workspaces=[workspace], role=role)
    elif not workspace.memberships.filter(user=user).exists():
        set_membership(workspace, user, role)
    invitation.accepted_by = user.username
    invitation.save(update_fields=["accepted_by"])
    audit("invitation accepted", invitation, user)
    return user
