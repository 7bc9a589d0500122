"""Shows citations in a reply, and the part of a passage that matters."""

import re

from django import template
from django.urls import reverse
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString, mark_safe
from django.utils.translation import gettext as _

from apps.core.markdown import render_markdown
from apps.core.terms import FILLER, words_of
from apps.work.citations import MARKER, numbers_in
from apps.work.models import Message

register = template.Library()

# The HTML is the sanitiser's own, so it is well formed. Markers count only outside these.
_NOT_PROSE = re.compile(r"(<code\b.*?</code>|<a\b.*?</a>|<(?:[^>\"]|\"[^\"]*\")*>)", re.DOTALL)
_SENTENCE_END = re.compile(r"(?<=[.!?]\s)|(?<=\u3002)|(?<=\n\n)")
_EXCERPT_MARGIN = 120


@register.filter
def reply_html(message: Message, workspace: str) -> SafeString:
    html, cited = render_markdown(message.content), {c["number"]: c for c in message.citations}
    if not cited:
        return html

    def link(number: int) -> str:
        if number not in cited:
            return f"[{number}]"
        return format_html(
            '<a class="cite" href="{0}" hx-get="{0}" hx-target="#source" '
            'aria-label="{1}" title="{1}">{2}</a>',
            reverse("source", args=[workspace, message.interaction_id, message.pk, number]),
            _("Source %(number)d: %(fileName)s") % cited[number],
            number,
        )

    def links(marker: re.Match[str]) -> str:
        numbers = numbers_in(marker)
        return "".join(map(link, numbers)) if cited.keys() & numbers else marker[0]

    parts = enumerate(_NOT_PROSE.split(html))
    return mark_safe("".join(part if at % 2 else MARKER.sub(links, part) for at, part in parts))


def _around_best(text: str, words: str) -> tuple[str, str, str]:
    """Split at the sentence, or the table's row, that has most of the words."""
    wanted = set(words_of(words)) - FILLER
    parts = text.splitlines(keepends=True) if " | " in text else _SENTENCE_END.split(text)
    scores = [len(wanted & set(words_of(part, for_index=True))) for part in parts]
    if not any(scores):
        return "", "", text
    best = scores.index(max(scores))
    return "".join(parts[:best]), parts[best], "".join(parts[best + 1 :])


def _marked(before: str, best: str, after: str) -> SafeString:
    return format_html(
        "{}{}{}", before, format_html_join("", "<mark>{}</mark>", [(best,)] * bool(best)), after
    )


@register.filter
def highlighted(text: str, words: str) -> SafeString:
    return _marked(*_around_best(text, words))


@register.filter
def excerpt(text: str, words: str) -> SafeString:
    before, best, after = _around_best(text, words)
    before = "…" * (len(before) > _EXCERPT_MARGIN) + before[-_EXCERPT_MARGIN:]
    return _marked(before, best, after[:_EXCERPT_MARGIN] + "…" * (len(after) > _EXCERPT_MARGIN))
