"""Django and allauth write accounts themselves, so their signals are where every door meets."""

from typing import Any

from django.contrib.auth import signals
from django.contrib.auth.models import Group, User
from django.db.models import Model
from django.db.models.signals import m2m_changed, post_delete, pre_save
from django.dispatch import receiver

from apps.audit.actions import audit

_RIGHTS = ["username", "is_active", "is_staff", "is_superuser"]


@receiver(signals.user_logged_in)
def _signed_in(user: User, **signal: Any) -> None:
    audit("signed in", user)


@receiver(signals.user_login_failed)
def _refused(credentials: dict[str, str], **signal: Any) -> None:
    # What was typed is not kept, since it may be a password in the wrong box.
    user = User.objects.filter(username__iexact=credentials.get("username", "")).first()
    audit("sign-in failed", user or "An unknown name")


@receiver(pre_save, sender=User)
def _user_saved(instance: User, update_fields: Any, **signal: Any) -> None:
    if update_fields == {"last_login"}:
        return
    before = User.objects.filter(pk=instance.pk).first()
    changes = ", ".join(
        f"{name}: {getattr(instance, name)}"
        for name in _RIGHTS
        if getattr(instance, name) != getattr(before or User(username=instance.username), name)
    )
    if before is None or changes:
        audit("user changed" if before else "user created", instance, changes)
    if before and before.password != instance.password:
        audit("password changed", instance)


@receiver(post_delete, sender=User)
@receiver(post_delete, sender=Group)
def _deleted(instance: Model, **signal: Any) -> None:
    audit(f"{instance._meta.model_name} deleted", instance)


@receiver(m2m_changed, sender=User.groups.through)
@receiver(m2m_changed, sender=User.user_permissions.through)
@receiver(m2m_changed, sender=Group.permissions.through)
def _rights_changed(instance: Model, action: str, model: Any, pk_set: Any, **signal: Any) -> None:
    if action == "post_clear":
        audit("permissions removed", instance, f"All {model._meta.verbose_name_plural}")
    elif action in ("post_add", "post_remove") and pk_set:
        names = ", ".join(map(str, model.objects.filter(pk__in=pk_set).select_related()))
        audit(
            "permissions added" if action == "post_add" else "permissions removed", instance, names
        )
