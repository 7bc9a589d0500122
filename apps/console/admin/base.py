"""What the Console's own pages share."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseNotAllowed, QueryDict
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, path
from unfold.admin import ModelAdmin

from apps.console.navigation import console_url
from apps.core.errors import Conflict, Forbidden, Refusal

Context = dict[str, Any]


def number_in(data: QueryDict, name: str) -> int:
    """Zero if it is none."""
    given = data.get(name, "")[:9]
    return int(given) if given.isdecimal() else 0


class ConsoleAdmin(ModelAdmin):
    # The methods that are routes, each with its HTTP method and the permission that it takes.
    # Those of a row are given the row.
    row_routes: ClassVar[dict[str, tuple[str, str]]] = {}
    list_routes: ClassVar[dict[str, tuple[str, str]]] = {}
    list_per_page = 50

    def get_urls(self) -> list[URLPattern]:
        routes = [("<object_id>/", self.row_routes), ("", self.list_routes)]
        return [
            path(
                f"{start}{name}/",
                self.admin_site.admin_view(self._guarded(getattr(self, name), *needs)),
                name=f"{self.opts.app_label}_{self.opts.model_name}_{name}",
            )
            for start, named in routes
            for name, needs in named.items()
        ] + super().get_urls()

    def _guarded(self, view: Callable[..., HttpResponse], method: str, permission: str) -> Any:
        def guarded(request: HttpRequest, object_id: str | None = None) -> HttpResponse:
            if request.method != method:
                return HttpResponseNotAllowed([method])
            self.require(request, permission)
            row = self.row(request, object_id)
            try:
                return view(request, row) if row else view(request)
            except Forbidden as refusal:
                raise PermissionDenied from refusal
            except Refusal as refusal:
                if "HX-Request" in request.headers:
                    return self.fragment(request, "_refusal.html", {"refusal": refusal})
                messages.error(request, str(refusal))
                return redirect(console_url(row or self.model))

        return guarded

    def lookup_allowed(self, lookup: str, value: Any, request: HttpRequest | None = None) -> bool:
        """Django allows any of a model's own fields, by which private text could be guessed."""
        return lookup in [f"{name}{kind}" for name in self.list_filter for kind in ("", "__exact")]

    def require(self, request: HttpRequest, *any_of: str) -> None:
        if not any(getattr(self, f"has_{name}_permission")(request) for name in any_of):
            raise PermissionDenied

    def has_author_permission(self, request: HttpRequest) -> bool:
        return bool(self.has_add_permission(request) or self.has_change_permission(request))

    def row(self, request: HttpRequest, object_id: str | None) -> Any:
        if object_id is None:
            return None
        if (found := self.get_object(request, object_id)) is None:
            raise Http404
        return found

    def confirm_deleting(
        self,
        request: HttpRequest,
        labels: list[str],
        delete: Callable[..., None],
        selected: Sequence[Any] = (),
    ) -> HttpResponse:
        """Asks first, and says at once what stands in the way."""
        confirmed, refusals = bool(request.POST.get("post")), []
        try:
            delete(dry_run=not confirmed)
        except Conflict as refusal:
            refusals = str(refusal).splitlines()
        if confirmed and not refusals:
            messages.success(request, f"Deleted {', '.join(labels)}.")
            return redirect(console_url(self.model))
        context = {"title": "Delete", "labels": labels, "selected": selected, "refusals": refusals}
        return self.page(request, "delete.html", context)

    def page(
        self, request: HttpRequest, template: str, context: Context, status: int = 200
    ) -> HttpResponse:
        context = {
            **self.admin_site.each_context(request),
            "opts": self.opts,
            "model": self.model,
            **context,
        }
        return TemplateResponse(request, f"console/{template}", context, status=status)

    def fragment(self, request: HttpRequest, template: str, context: Context) -> HttpResponse:
        return TemplateResponse(request, f"console/{template}", {"model": self.model, **context})


class ReadOnly:
    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False
