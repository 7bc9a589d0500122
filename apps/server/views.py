"""Routes about the server as a whole."""

from django.db import DatabaseError, connection
from django.http import HttpRequest, HttpResponseBase, JsonResponse
from django.views.decorators.http import require_safe
from rest_framework.permissions import AllowAny
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.reverse import reverse
from rest_framework.views import APIView

from apps.core.api.problems import problem_response


class ApiIndex(APIView):
    """The Agent Workplace API. Sign in, or send `Authorization: Bearer <token>`."""

    permission_classes = [AllowAny]
    schema = None

    def get(self, request: Request) -> Response:
        return Response(
            {name: reverse(f"api-{name}", request=request) for name in ("workspaces", "schema")}
        )


def schema(request: HttpRequest) -> HttpResponseBase:
    # The generator is slow to import and seldom wanted.
    from drf_spectacular.views import SpectacularAPIView

    return SpectacularAPIView.as_view()(request)


@require_safe
def health(request: HttpRequest) -> JsonResponse:
    try:
        with connection.cursor() as cursor:
            cursor.execute("SELECT 1")
    except DatabaseError:
        return problem_response(503, "database_unavailable", "The database does not answer.")
    return JsonResponse({"status": "ok"})
