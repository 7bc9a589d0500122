"""The one way in which text becomes terms, for an index and for a query alike."""

import re
import unicodedata

from Stemmer import Stemmer

MAX_TERM_CHARACTERS = 40
# Thai, Japanese, Chinese and Korean do not mark every word, so pairs of characters stand in.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0002ffff"
# To `\w`, the vowel signs of India's scripts are not letters.
_INDIC = "\u0900-\u0963\u0970-\u0dff"
_WORD = re.compile(rf"([{_UNSPACED}]+)|(?:[^\W_{_UNSPACED}]|[{_INDIC}])+")
_WRAPPED_LINE = re.compile(rf"(?<=[{_UNSPACED}])\r?\n(?=[{_UNSPACED}])")
# Such as AB-1042/C, which is also kept whole so that it outranks its parts.
_CODE = re.compile(r"(?<![a-z0-9])[a-z0-9]++(?:[-/._][a-z0-9]++)+")
_ACCENT = re.compile("[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u00ad\u200b-\u200d]")
_FILLER = (
    "a about an and any are as at be been but by can did do does for from had has have how i if in "
    "is it its me my no not of on or our please s so that the their them there they this to us was "
    "we were what when where which who whom why will with would you your"
)


def words_of(text: str, *, for_index: bool = False) -> list[str]:
    """An index also holds single characters, so that a one-character word is found."""
    plain = _ACCENT.sub("", unicodedata.normalize("NFKD", text).casefold())
    plain = _WRAPPED_LINE.sub("", unicodedata.normalize("NFC", plain))
    words = []
    for found in _WORD.finditer(plain):
        if run := found[1]:
            words += [run[at : at + 2] for at in range(len(run) - 1)]
            words += run if for_index or len(run) == 1 else ()
        else:
            words.append(found[0][:MAX_TERM_CHARACTERS])
    codes = (re.sub(r"[-/._]", "", code) for code in _CODE.findall(plain))
    whole = [code[:MAX_TERM_CHARACTERS] for code in codes if not code.isalpha()]
    return [*Stemmer("english").stemWords(words), *whole]


FILLER = frozenset(words_of(_FILLER))
