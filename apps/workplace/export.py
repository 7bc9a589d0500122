"""A conversation as a Markdown file."""

from django.utils.translation import gettext as _

from apps.core.readable import literal
from apps.work.models import Interaction, Message, MessageRole
from apps.workplace.templatetags.workplace import answer_words
from apps.workplace.thread import details_of, turns_between


def as_markdown(interaction: Interaction) -> str:
    entry = literal(interaction.entry_version.display_name)
    blocks = [
        f"# {literal(interaction.title)}",
        f"{entry}, {interaction.started_at:%Y-%m-%d %H:%M} UTC",
    ]
    for turn in turns_between(interaction, 1, interaction.turn_count):
        blocks += _said(interaction, turn.request)
        if turn.number == 1:
            fields = details_of(interaction)
            blocks.append("\n".join(f"- {literal(f'{name}: {value}')}" for name, value in fields))
        for item in turn.items:
            if isinstance(item.value, Message):
                blocks += _said(interaction, item.value)
            elif item.kind == "artifact":
                blocks.append(_("Delivered: %s") % literal(item.value.file.name))
    return "\n\n".join(filter(None, blocks)) + "\n"


def _said(interaction: Interaction, message: Message) -> list[str]:
    speaker = message.participant or interaction.entry_version.display_name
    if message.role == MessageRole.USER:
        speaker = interaction.starter.username
    files = [_("Attached: %s") % literal(file["name"]) for file in message.attachments]
    sources = [
        literal(f"[{cited['number']}] {cited['fileName']}, {cited['locator']}".rstrip(", "))
        for cited in message.citations
    ]
    return [f"## {literal(speaker)}", answer_words(message), *files, *sources]
