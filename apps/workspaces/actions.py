from collections.abc import Sequence

from django.contrib.auth.models import Group, User
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import transaction
from knox.models import AuthToken

from apps.core.definitions import Metadata
from apps.core.errors import Conflict, Invalid
from apps.core.resources import Change, upsert
from apps.workspaces.definitions import WorkspaceDefinition
from apps.workspaces.models import Membership, Role, Workspace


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
    for workspace in workspaces or Workspace.objects.filter(is_default=True):
        set_membership(workspace, user, role or (Role.OPERATOR if admin else Role.MEMBER))
    return user


@transaction.atomic
def add_first_administrator(username: str, password: str) -> User:
    # Two people with the link take turns on this row, and the second finds a user.
    Workspace.objects.select_for_update().filter(is_default=True).first()
    if User.objects.exists():
        raise Conflict("This install has its first administrator already.")
    return add_user(username, password=password, admin=True)


def set_membership(workspace: Workspace, user: User, role: str) -> Membership:
    membership, _ = Membership.objects.update_or_create(
        workspace=workspace, user=user, defaults={"role": role}
    )
    return membership


def remove_membership(membership: Membership) -> None:
    membership.delete()


def create_token(user: User) -> str:
    """The token itself is returned once; the database keeps its hash and first characters."""
    if not user.is_active:
        raise Conflict(f"'{user}' is deactivated, so a token would not work.")
    _, token = AuthToken.objects.create(user)
    return str(token)


def revoke_token(token: AuthToken) -> None:
    token.delete()
