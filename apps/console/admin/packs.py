from functools import partial
from typing import Any

from django.contrib import admin, messages
from django.http import HttpRequest, HttpResponse
from django_htmx.http import HttpResponseClientRedirect

from apps.agents.models import ModelProfile, ModelProvider
from apps.console.admin.base import ConsoleAdmin, Context
from apps.console.forms.fields import choices_of
from apps.console.navigation import console_url
from apps.core.errors import Conflict, Invalid, Refusal
from apps.packs.actions.installing import install_pack, resources_of, uninstall_pack, was_edited
from apps.packs.archives import read_pack
from apps.packs.models import Pack


@admin.register(Pack)
class PackAdmin(ConsoleAdmin):
    list_display = ["display_name", "namespace", "version", "installed_at"]
    ordering = ["namespace"]
    actions = None

    def add_view(self, request: HttpRequest, *args: Any) -> HttpResponse:
        """The browser sends the file again with each change, so a preview stores nothing."""
        self.require(request, "add")
        if request.method != "POST":
            return self.page(request, "pack_install.html", {"title": "Install a Pack"})
        context: Context = {}
        try:
            if pack := self._install_or_preview(request, context):
                messages.success(request, f"Installed {pack} {pack.version}.")
                return HttpResponseClientRedirect(console_url(pack))
        except Refusal as refusal:
            context["refusal"] = refusal
        return self.fragment(request, "pack_install.html#preview", context)

    def _install_or_preview(self, request: HttpRequest, context: Context) -> Pack | None:
        if "archive" not in request.FILES:
            raise Invalid("Choose a ZIP file.")
        archive = read_pack(request.FILES["archive"])  # type: ignore[arg-type]
        about = archive.manifest.metadata
        installed = Pack.objects.filter(namespace=about.namespace).first()
        choices = {
            "modelProfile": [
                ("default", "The default model"),
                *choices_of(ModelProfile.objects.all()),
            ],
            "modelProvider": [("", "None"), *choices_of(ModelProvider.objects.all())],
        }
        bindings = [b for b in archive.manifest.definition.bindings if b.target_kind in choices]
        earlier = installed.bindings if installed else {}
        targets = {
            b.name: request.POST.get(f"bind:{b.name}", earlier.get(b.name, "")) for b in bindings
        }
        offered = [(b, choices[b.target_kind], targets[b.name]) for b in bindings]
        context |= {"about": about, "installed": installed, "bindings": offered}
        if installed and not self.has_change_permission(request):
            raise Conflict("This Pack is installed, and you may not replace it.")
        verb = request.POST.get("verb")
        replacing = verb == "replace" if verb else installed is not None
        context["report"] = install_pack(archive, targets, replacing=replacing, dry_run=not verb)
        return Pack.objects.get(namespace=about.namespace) if verb else None

    def change_view(self, request: HttpRequest, object_id: str, *args: Any) -> HttpResponse:
        self.require(request, "view_or_change")
        pack = self.row(request, object_id)
        context = {
            "title": pack.display_name,
            "original": pack,
            "resources": [
                (resource, was_edited(pack, resource)) for resource in resources_of(pack)
            ],
        }
        return self.page(request, "pack.html", context)

    def delete_view(self, request: HttpRequest, object_id: str, *args: Any) -> HttpResponse:
        self.require(request, "delete")
        pack = self.row(request, object_id)
        labels = [f"Pack {pack}, with all of its resources"]
        return self.confirm_deleting(request, labels, partial(uninstall_pack, pack))
