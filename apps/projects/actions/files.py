"""A Project's files. Every function asks again who may do it."""

import uuid
from itertools import islice
from pathlib import PurePosixPath
from typing import IO

from django.core.files import File as Content
from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from apps.core.errors import Conflict, Invalid, NotFound
from apps.files.actions import storing
from apps.files.actions.parsing import call_a_parser
from apps.files.catalogs import Keeper
from apps.files.models import File, ParseStatus, Scope
from apps.projects import folders
from apps.projects.events import announce
from apps.projects.models import Project
from apps.workspaces.models import Membership


def find_project(member: Membership, project_id: uuid.UUID) -> Project:
    if project := Project.objects.filter(pk=project_id).visible_to(member).first():
        return project
    raise NotFound(_("Not found."))


def lock_project(member: Membership, project_id: uuid.UUID) -> Project:
    """For a change, which a viewer may not make."""
    list(Project.objects.select_for_update(no_key=True).filter(pk=project_id).values("pk"))
    project = find_project(member, project_id)
    member.require_right_to_work()
    return project


def _lock_writable(member: Membership, project_id: uuid.UUID) -> Project:
    project = lock_project(member, project_id)
    project.require_active()
    project.require_ready()
    return project


def add_file(member: Membership, project_id: uuid.UUID, content: Content, folder: str = "") -> File:
    """It replaces a file of the same name in that folder."""
    with transaction.atomic():
        _lock_writable(member, project_id)
    folder = storing.clean_folder(folder)
    storing.check_size(content)
    file = storing.store_file(member.workspace_id, content, uploader_id=member.user_id)
    with transaction.atomic():
        storing.shelve_file(file, _lock_writable(member, project_id).scope, folder)
    return file


@transaction.atomic
def delete_file(member: Membership, project_id: uuid.UUID, file_id: uuid.UUID) -> None:
    project = _lock_writable(member, project_id)
    found = project.scope.files.filter(pk=file_id)
    if not found:
        raise NotFound(_("Not found."))
    if found[0].found_at is not None:
        message = _("This file lies in the adopted folder, where nothing is deleted.")
        raise Conflict(message, code="file_in_place")
    storing.discard_files(found)
    announce(project)


def scan_folder(project: Project) -> None:
    """Call with the Project locked. What changed is read again, and what is gone is dropped."""
    limit = storing.MAX_FILES_IN_A_SCOPE
    try:
        found = dict(islice(folders.walk(folders.checked_root(project.root)), limit + 1))
    except (OSError, Invalid):
        raise Conflict(_("The adopted folder cannot be read, or is no longer allowed.")) from None
    if len(found) > limit:
        raise Conflict(_("The adopted folder has more than %d files.") % limit)
    stale = []
    for file in project.scope.files.only("path", "found_at", "size"):
        now = found.get(file.path)
        if file.found_at is None or (
            now and (file.found_at, file.size) == (now.st_mtime_ns, now.st_size)
        ):
            found.pop(file.path, None)
        else:
            stale.append(file.pk)
    storing.discard_files(File.objects.filter(pk__in=stale))
    File.objects.bulk_create(
        File(
            workspace_id=project.workspace_id,
            name=storing.fit_name(PurePosixPath(path).name),
            media_type=storing.media_type_of(path),
            size=about.st_size,
            catalog=project.scope.catalog,
            scope_id=project.scope.id,
            path=path,
            found_at=about.st_mtime_ns,
            parse_status=ParseStatus.PENDING,
            parse_due_at=timezone.now(),
        )
        for path, about in found.items()
    )
    call_a_parser()


class ProjectKeeper(Keeper):
    def may_parse(self, file: File) -> bool:
        projects = Project.objects.filter(pk=file.scope_id)
        adder = file.uploader_id or projects.get().owner_id
        places = Membership.objects.filter(
            workspace=file.workspace_id, user=adder, user__is_active=True
        )
        return any(projects.open_to(member).exists() for member in places)

    def open_in_place(self, file: File) -> IO[bytes]:
        root = Project.objects.get(pk=file.scope_id).root
        try:
            return folders.open_inside(folders.checked_root(root), file.path)
        except Invalid as refusal:
            raise PermissionError from refusal

    def changed(self, scope: Scope) -> None:
        announce(Project.objects.get(pk=scope.id))
