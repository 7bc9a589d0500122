"""The `deterministic` provider: an offline answer computed from its input."""

from collections.abc import Sequence

from django.utils.text import Truncator
from django.utils.translation import gettext as _

from apps.agents.calling.types import Utterance


def stand_in_text(history: Sequence[Utterance], prompt: str) -> str:
    quoted = "\n".join(f"> {line}" for line in Truncator(prompt).chars(1000).splitlines())
    return _(
        "**No real model is connected**, so this is a stand-in reply. You wrote:\n\n"
        "%(quoted)s\n\n"
        "| Received | Count |\n|---|--:|\n"
        "| Words | %(words)d |\n| Earlier messages | %(earlier)d |"
    ) % {"quoted": quoted, "words": len(prompt.split()), "earlier": len(history)}
