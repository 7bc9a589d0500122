"""Word's automatic numbers, which are not in a paragraph's text. Clauses are cited by them."""

import re
from collections import defaultdict
from typing import Any

_W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_ROMAN = {100: "c", 90: "xc", 50: "l", 40: "xl", 10: "x", 9: "ix", 5: "v", 4: "iv", 1: "i"}
_MAX_STYLE_DEPTH = 10


def _value(element: Any, path: str) -> str:
    found = None if element is None else element.find(_W + path.replace("/", f"/{_W}"))
    return "" if found is None else found.get(f"{_W}val", "")


def _by(attribute: str, elements: Any) -> dict[str, Any]:
    return {element.get(_W + attribute): element for element in elements}


def _spelled(number: int, style: str) -> str:
    text = str(number)
    if style.endswith("Letter") and 0 < number < 400:
        text = chr(ord("a") + (number - 1) % 26) * ((number + 25) // 26)
    elif style.endswith("Roman") and 0 < number < 400:
        text = ""
        for worth, letters in _ROMAN.items():
            times, number = divmod(number, worth)
            text += letters * times
    return text.upper() if style.startswith("upper") else text


def write_numbers_out(body: Any, styles: Any, definitions: Any) -> None:
    """Puts each numbered paragraph's number in front of its text."""
    by_style = _by("styleId", styles.iter(f"{_W}style"))
    shapes = _by("abstractNumId", definitions.iter(f"{_W}abstractNum"))
    lists = _by("numId", definitions.iter(f"{_W}num"))
    counts: dict[str, dict[int, int]] = defaultdict(dict)
    for paragraph in body.iter(f"{_W}p"):
        list_id, depth = _place_of(paragraph, by_style)
        if (shape := _value(lists.get(list_id), "abstractNumId")) not in shapes:
            continue
        levels, count = _by("ilvl", shapes[shape].iter(f"{_W}lvl")), counts[shape]
        # A list that starts again says so once, at its first paragraph.
        for override in lists[list_id].findall(f"{_W}lvlOverride"):
            if start := _value(override, "startOverride"):
                count[int(override.get(f"{_W}ilvl"))] = int(start) - 1
            lists[list_id].remove(override)
        if _value(levels.get(str(depth)), "numFmt") not in ("", "bullet", "none"):
            label = paragraph.makeelement(f"{_W}t")
            label.text = f"{_next_label(levels, count, depth)} "
            paragraph.insert(0, label)


def _place_of(paragraph: Any, styles: dict[str, Any]) -> tuple[str, int]:
    sources = [paragraph, styles.get(_value(paragraph, "pPr/pStyle"))]
    while sources[-1] is not None and len(sources) < _MAX_STYLE_DEPTH:
        sources.append(styles.get(_value(sources[-1], "basedOn")))
    list_id, depth = (
        next(filter(None, (_value(source, f"pPr/numPr/{key}") for source in sources)), "0")
        for key in ("numId", "ilvl")
    )
    return list_id, int(depth)


def _next_label(levels: dict[str, Any], count: dict[int, int], depth: int) -> str:
    def first(at: int) -> int:
        return int(_value(levels.get(str(at)), "start") or 1)

    def shown(placeholder: re.Match[str]) -> str:
        at = int(placeholder[1]) - 1
        return _spelled(count.get(at, first(at)), _value(levels.get(str(at)), "numFmt"))

    count[depth] = count.get(depth, first(depth) - 1) + 1
    for deeper in [at for at in count if at > depth]:
        del count[deeper]
    return re.sub(r"%([1-9])", shown, _value(levels[str(depth)], "lvlText"))
