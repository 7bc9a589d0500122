import re
from datetime import datetime, timedelta
from functools import lru_cache

from django import template
from django.utils import timezone
from django.utils.safestring import SafeString, mark_safe
from django.utils.timesince import timesince
from django.utils.translation import gettext as _
from lucide import IconDoesNotExist
from lucide.templatetags.lucide import lucide

from apps.core.markdown import render_markdown

register = template.Library()

FALLBACK_ICON = "message-square"


@register.simple_tag
@lru_cache(maxsize=512)
def icon(name: str) -> SafeString:
    try:
        svg = lucide(name, size=18, stroke_width=1.75, aria_hidden="true", **{"class": "icon"})
    except IconDoesNotExist:
        return icon(FALLBACK_ICON)
    return mark_safe(re.sub(r">\s+<", "><", svg))


@register.filter
def ago(moment: datetime) -> str:
    if timezone.now() - moment < timedelta(minutes=1):
        return _("just now")
    return _("%s ago") % timesince(moment, depth=1)


register.filter("markdown", render_markdown)
