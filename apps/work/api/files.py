"""Uploads, and the download of uploads and artifacts."""

import uuid
from typing import Any

from django.db.models import Exists, OuterRef, Q
from django.db.models.functions import Now
from django.http import FileResponse
from django.shortcuts import get_object_or_404
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import Serializer

from apps.core.api.reading import read
from apps.files.actions import upload_file
from apps.files.models import File
from apps.files.reading import download
from apps.work.api.bodies import UploadSerializer
from apps.work.api.tasks import TaskView
from apps.work.models import Interaction
from apps.work.serializers import FileSerializer
from apps.workspaces.api import WorkspaceView

_BYTES = extend_schema(responses={(200, "*/*"): OpenApiTypes.BINARY})


class Upload(WorkspaceView):
    """Upload a file. Its id goes in `attachments` or a file field, or answers a file question."""

    serializer_class = UploadSerializer
    parser_classes = [MultiPartParser]

    @extend_schema(responses={201: FileSerializer})
    def post(self, request: Request, **kwargs: Any) -> Response:
        file = upload_file(self.member, read(UploadSerializer, request.data)["file"])
        return Response(file.summary(), 201)


class Download(WorkspaceView):
    serializer_class = Serializer

    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        # The caller may well ask for the file's own type, for which there is no renderer.
        return super().perform_content_negotiation(request, force=True)


class UploadContent(Download):
    """An upload of yours, or one in a conversation that you can see."""

    @_BYTES
    def get(self, request: Request, file: uuid.UUID, **kwargs: Any) -> FileResponse:
        seen = Exists(Interaction.objects.visible_to(self.member).filter(files=OuterRef("pk")))
        own = Q(uploader=self.member.user_id, discard_at__gt=Now())
        return download(
            get_object_or_404(File, own | seen, workspace=self.member.workspace, pk=file)
        )


class ArtifactContent(TaskView, Download):
    """An artifact's bytes."""

    @_BYTES
    def get(self, request: Request, artifact: uuid.UUID, **kwargs: Any) -> FileResponse:
        artifacts = self.task.artifacts.select_related("file")
        return download(get_object_or_404(artifacts, pk=artifact).file)
