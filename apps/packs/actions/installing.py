"""Installs, replaces and uninstalls Packs. None of it touches a Dashboard."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from django.db import transaction

from apps.agents.actions import profile_named
from apps.agents.models import DEFAULT_PROFILE, ModelProvider
from apps.audit.actions import audit
from apps.core.definitions import nearest, split_id
from apps.core.errors import Conflict, Invalid, KeyPath
from apps.packs.actions.applying import apply_manifests, stored
from apps.packs.actions.deleting import delete_resources
from apps.packs.archives import Archive
from apps.packs.definitions import PackBinding
from apps.packs.documents import Document, ManifestError
from apps.packs.exporting import revision_of
from apps.packs.kinds import KINDS, label_of
from apps.packs.manifests import Manifest, check_documents
from apps.packs.models import Pack

_NOT_IN_A_PACK = {
    "toolprovider": "A Pack holds no ToolProvider, since that would run a program.",
    "tool": "A Pack holds no Tool. Operators choose which are switched on, and who approves.",
    "dashboard": "A Pack holds no Dashboard. Operators choose where its Entries are shown.",
    "workspace": "A Pack holds no Workspace.",
}
Refs = dict[str, dict[str, str] | None]


@transaction.atomic
def install_pack(
    archive: Archive, targets: Mapping[str, str], *, replacing: bool = False, dry_run: bool = False
) -> list[str]:
    """All or nothing. A replacement keeps the bindings that `targets` does not name."""
    about, bindings = archive.manifest.metadata, archive.manifest.definition.bindings
    pack, is_new = Pack.objects.select_for_update().get_or_create(namespace=about.namespace)
    if not is_new and not replacing:
        raise Conflict(f"Pack {pack} {pack.version} is installed. Replace it, with --replace.")
    names = [binding.name for binding in bindings]
    if unknown := [name for name in targets if name not in names]:
        hint = f" The nearest is '{nearest(unknown[0], names)}'." if names else ""
        raise Invalid(f"The Pack has no binding '{unknown[0]}'.{hint}")
    pack.bindings = {name: to for name, to in {**pack.bindings, **targets}.items() if name in names}
    refs = {binding.name: _ref(binding, pack.bindings.get(binding.name)) for binding in bindings}
    manifests = check_documents(_bound(document, pack, refs) for document in archive.documents)

    report = [note for manifest in manifests if (note := _check_place(manifest, pack, not is_new))]
    earlier = resources_of(pack)
    edited = [resource for resource in earlier if was_edited(pack, resource)]
    report += apply_manifests(manifests)
    pack.contents = {_key(resource): revision_of(resource) for resource in map(stored, manifests)}
    dropped = [resource for resource in earlier if _key(resource) not in pack.contents]
    report += [f"{label_of(gone)}: its local edits are lost" for gone in dropped if gone in edited]
    delete_resources(dropped)
    pack.version, pack.description = about.version, about.description
    pack.display_name = about.display_name or about.name
    pack.save()
    audit("pack installed" if is_new else "pack replaced", pack, f"version {pack.version}")
    transaction.set_rollback(dry_run)
    return report + [f"{label_of(resource)}: deleted" for resource in dropped]


@transaction.atomic
def uninstall_pack(pack: Pack, *, dry_run: bool = False) -> None:
    """Past conversations stay readable, since versions outlive their resources."""
    resources = resources_of(pack)
    if edited := [label_of(resource) for resource in resources if was_edited(pack, resource)]:
        advice = "Delete that, or replace the Pack to undo the edit."
        raise Conflict(f"{', '.join(edited)} was edited since it was installed. {advice}")
    delete_resources(resources)
    audit("pack uninstalled", pack)
    Pack.objects.filter(pk=pack.pk).delete()
    transaction.set_rollback(dry_run)


def resources_of(pack: Pack) -> list[Any]:
    found = (
        KINDS[kind].model.objects.filter(namespace=pack.namespace, name=name).first()
        for kind, name in (key.split("/") for key in sorted(pack.contents))
    )
    return list(filter(None, found))


def was_edited(pack: Pack, resource: Any) -> bool:
    return bool(pack.contents.get(_key(resource)) != revision_of(resource))


def _key(resource: Any) -> str:
    return f"{type(resource).__name__}/{resource.name}"


def _check_place(manifest: Manifest, pack: Pack, replacing: bool) -> str | None:
    if getattr(manifest.definition, "api_key_env", None):
        cause = "A Pack may not read this server's variables. Declare a modelProvider binding."
        raise ManifestError(manifest.document.fault(("definition", "apiKeyEnv"), cause))
    if (current := stored(manifest)) is None or not was_edited(pack, current):
        return None
    if not replacing:
        raise Conflict(f"{manifest} exists already, and is not this Pack's.")
    return f"{manifest}: its local edits are replaced"


def _ref(binding: PackBinding, target: str | None) -> dict[str, str] | None:
    if binding.target_kind == "runtimeProfile":
        return None
    if binding.target_kind == "modelProfile":
        namespace, name = split_id(target or DEFAULT_PROFILE)
        profile_named(namespace, name)
    elif target:
        namespace, name = split_id(target)
        ModelProvider.referred_to(namespace, name)
    elif binding.required:
        raise Invalid(f"The binding '{binding.name}' needs a ModelProvider.")
    else:
        return None
    return {"name": name, "namespace": namespace}


def _bound(document: Document, pack: Pack, refs: Refs) -> Document:
    def substituted(value: Any, path: KeyPath) -> Any:
        match value:
            case {"binding": str(name)} if len(value) == 1:
                if name not in refs:
                    raise ManifestError(document.fault(path, f"There is no binding '{name}'."))
                return refs[name]
            case dict():
                return {key: substituted(inner, (*path, key)) for key, inner in value.items()}
            case list():
                return [substituted(inner, (*path, index)) for index, inner in enumerate(value)]
        return value

    match data := substituted(document.data, ()):
        case {"kind": str(kind)} if kind.lower() in _NOT_IN_A_PACK:
            raise ManifestError(document.fault(("kind",), _NOT_IN_A_PACK[kind.lower()]))
        case {"metadata": dict(metadata)}:
            metadata["namespace"] = pack.namespace
    return replace(document, data=data)
