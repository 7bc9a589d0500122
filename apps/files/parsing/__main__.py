"""Reads the file named in its argument from standard input, and writes one JSON value a line.

The first is the file's status and note. Each of the others is a chunk with its terms.
"""

import json
import os
import resource
import sys

from apps.core.terms import words_of
from apps.core.text import make_storable
from apps.files.parsing.formats import read_file
from apps.files.parsing.reading import Full, Reading, Unreadable


def main(name: str, seconds: str, megabytes: str) -> None:
    os.nice(10)
    # It ends by itself even if the worker that would stop it has been killed.
    resource.setrlimit(resource.RLIMIT_CPU, (int(seconds), int(seconds)))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_AS, (int(megabytes) * 2**20,) * 2)
    reading = Reading()
    try:
        read_file(name, sys.stdin.buffer.read(), reading)
    except Full:
        reading.gaps.append(
            f"It is too long, so nothing after {reading.chunks[-1][0] or 'its start'} was read."
        )
    except Unreadable as error:
        reading.gaps.append(str(error))
    status = "unreadable" if not reading.chunks else "partial" if reading.gaps else "parsed"
    note = " ".join(reading.gaps) or ("" if reading.chunks else "It holds no text.")
    if reading.guessed:
        note += f" It was read as {reading.guessed}. If characters look wrong, save it as UTF-8."
    sys.stdout.write(json.dumps([status, make_storable(note.strip()[:1000])]) + "\n")
    # Among forty contracts of one form, the name may be all that tells them apart.
    title = name.rpartition(".")[0]
    for locator, text, repeated in reading.chunks:
        terms = " ".join(words_of(f"{text} {title}", for_index=True))
        sys.stdout.write(
            json.dumps([make_storable(locator), make_storable(text), repeated, terms]) + "\n"
        )


main(*sys.argv[1:])
