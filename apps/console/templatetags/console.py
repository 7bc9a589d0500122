from django import template
from django.utils.text import Truncator

from apps.console.navigation import console_url
from apps.core.yaml import as_yaml
from apps.packs.kinds import label_of

register = template.Library()
LONGEST_SHOWN = 20_000


@register.filter
def as_text(value: object) -> str:
    text = value if isinstance(value, str) else as_yaml(value).removesuffix("...\n")
    return Truncator(text).chars(LONGEST_SHOWN, " […] The API has all of it.")


register.filter("console_url", console_url)
register.filter("label_of", label_of)
