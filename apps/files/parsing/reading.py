"""What every format's reader produces."""

from dataclasses import dataclass, field

import chardet

CHUNK_CHARACTERS = 1500
# So that a sentence on the border is whole in one of the two chunks.
OVERLAP_CHARACTERS = 200
MAX_CHARACTERS = 10_000_000
MAX_CHUNKS = 20_000
LOCKED = "It is protected by a password. Add a copy that has none."
# Left to choose from all that it knows, the library misreads Western European text.
_ENCODINGS = [
    "ascii",
    "utf-8",
    "utf-8-sig",
    "utf-16",
    "cp1252",
    "cp932",
    "gb18030",
    "cp949",
    "big5",
]


class Unreadable(Exception):
    """Its message says why, for the user and the agent alike."""


class Full(Exception):
    pass


@dataclass
class Reading:
    # Each is a locator, a text, and how much of that text repeats the chunk before.
    chunks: list[tuple[str, str, int]] = field(default_factory=list)
    # What could not be read.
    gaps: list[str] = field(default_factory=list)
    # The encoding of a text that was not Unicode, which can only be guessed.
    guessed: str = ""
    # Put before each locator and gap, for a file inside a mail.
    within: str = ""
    size: int = 0

    def add(self, locator: str, text: str, repeated: int = 0) -> None:
        locator, text, start = ", ".join(filter(None, [self.within, locator])), text.strip(), 0
        while start + repeated < len(text):
            end = _break_before(text, start + CHUNK_CHARACTERS)
            if self.size > MAX_CHARACTERS or len(self.chunks) == MAX_CHUNKS:
                raise Full
            self.size += end - start
            self.chunks.append((locator[:200], text[start:end], repeated))
            start = _break_before(text, end - OVERLAP_CHARACTERS, 60) if end < len(text) else end
            repeated = end - start

    def decoded(self, content: bytes) -> str:
        # Lines of plain ASCII suit every encoding, and would drown the few that tell them apart.
        telling = b"\n".join(line for line in content.splitlines() if not line.isascii())
        encoding = chardet.detect(telling or content, include_encodings=_ENCODINGS)["encoding"]
        if encoding is None:
            raise Unreadable("It is not text in a known encoding. Save it as UTF-8.")
        if not encoding.lower().startswith(("ascii", "utf")):
            self.guessed = encoding
        return str(content, encoding, "replace").replace("\r\n", "\n").replace("\r", "\n")

    def miss(self, gap: str) -> None:
        self.gaps.append(f"In the {self.within}: {gap}" if self.within else gap)


def _break_before(text: str, limit: int, reach: int = 400) -> int:
    if limit >= len(text):
        return len(text)
    for mark in ("\n\n", ". ", "\u3002", "\n", " "):
        if (at := text.rfind(mark, limit - reach, limit)) >= 0:
            return at + len(mark)
    return limit
