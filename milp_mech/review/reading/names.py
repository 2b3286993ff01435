"""When two spellings name the same person or paper, and when a cell names nobody."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable

from milp_mech.tables.writing import unescape

EMAIL = r"(?<![\w.+'-])[\w.+'-]+@[\w.-]+"
# Footnote signs, dingbats and emoji, with the selectors that choose how they are drawn.
CONTACT_SIGN = "[*^\u00a7\u00b6\u2217\uff0a\u2020\u2021\u2600-\u27bf\ufe0e\ufe0f\U0001f300-\U0001faff]"
DEGREE = r", ?(?:Ph\.? ?D|M\.?D|[BM]\.?Sc|D\.?Phil|MPH|MBA|Esq)\b\.?(?! (?!AND )[A-Z])"
_CONTACT_MARK = re.compile(
    rf"^(?!\*+@){CONTACT_SIGN}+(?=\s*[\w~])|{CONTACT_SIGN}+(?=\s*(?:$|[(<]))|\bet al\.?$"
    r"|[(\[](?:primary|(?:primary )?contact|corresponding)(?: author)?[)\]]",
    re.IGNORECASE,
)
_WITH_DEGREE = re.compile(rf"^([^ ,]+ [^,]+)(?:{DEGREE})+$")  # in "Lee, MD" the letters are initials
# "Na" and "Nan" are people's names. OpenReview shows an address that it hides as ****@domain.
_NOBODY = re.compile(
    r"(?!Nan?$)(?i:\W*(?:n\W*a|\\N|nan|null|none|(?:unknown|anonymous)(?: author\W?s?)?|tb[ad]|others"
    r"|not (?:available|applicable))?\W*)|\*+@\S+"
)


def paper_key(name: str) -> str:
    """What all spellings of a paper share. A column with gaps is often saved with 12 as 12.0."""
    text = _plain(name)
    return text[:-2] if text.endswith(".0") and text[:-2].isdecimal() else text


def _plain(name: str) -> str:
    """A name apart from its Unicode form, and from the apostrophes that keep it from being a formula."""
    while "'" in name and (shorter := unescape(name)) != name:
        name = shorter
    return unicodedata.normalize("NFKC", name)


def tidy(name: str) -> str:
    """A person's name as it is shown: with single spaces, and no degree or mark of the contact author."""
    if name.isalnum():
        return name
    return _WITH_DEGREE.sub(r"\1", " ".join(_CONTACT_MARK.sub("", name).split()))


def person_key(name: str) -> str:
    """What all spellings of a person share. Letter case counts, except in an email address."""
    if name.isascii() and name.isalnum():
        return name
    text = _plain(name)
    if not text.isascii():
        text = "".join(char for char in text if unicodedata.category(char) != "Cf")  # these are invisible
    text = re.sub(EMAIL, lambda address: address[0].lower(), tidy(text.replace("\u2019", "'")))
    return re.sub("(?<=(.)) (?=(.))", lambda space: " " if _parts_words(*space.groups()) else "", text)


def _parts_words(before: str, after: str) -> bool:
    """Whether only a space shows where a word ends, as in "LI NAN" and "LIN AN", but not in "J. R. Wu"."""
    in_words = all(char.isdigit() or char.lower() != char.upper() for char in (before, after))
    return in_words and not (before.islower() and after.isupper())


def as_spreadsheets_save(name: str) -> str:
    """A name on a form, after a spreadsheet took it for a number, or its UTF-8 for Windows-1252."""
    if re.fullmatch(r"0\d{1,14}", name):
        return str(int(name))
    return name.encode(errors="replace").decode("cp1252", "replace")


def is_nobody(name: str) -> bool:
    return _NOBODY.fullmatch(tidy(name)) is not None


def spellings(names: Iterable[str]) -> dict[str, str]:
    """For each name, the one spelling that stands for its person, whatever the order of `names`."""
    people = defaultdict(list)
    for name in set(names):
        people[person_key(name)].append(name)
    spelt: dict[str, str] = {}
    for variants in people.values():
        # The one with the most spaces, and then with an address in lower case.
        shown = max(map(tidy, variants), key=lambda name: (name.count(" "), name))
        spelt |= dict.fromkeys(variants, shown)
    return spelt


def lookalikes(people: Iterable[str]) -> list[str]:
    """Those who stay apart, but differ only in letter case, accents, punctuation or a remark in brackets."""
    alike = defaultdict(list)
    for name in people:
        plain = name if name.isalnum() and name.isascii() else _letters(name)
        alike[plain.casefold()].append(name)
    return sorted(" / ".join(sorted(names)) for names in alike.values() if len(names) > 1)


def _letters(name: str) -> str:
    return re.sub(r" [(<].*|[\W_]", "", unicodedata.normalize("NFKD", name))


class Speller:
    """Gives a name the spelling under which it is already known. A new name is known from then on."""

    def __init__(self, known: Iterable[str], key: Callable[[str], str]) -> None:
        self._key = key
        self._spelt = {name: name for name in known}
        self._by_key = {key(name): name for name in sorted(self._spelt)}

    def __call__(self, name: str) -> str:
        if name not in self._spelt:
            self._spelt[name] = self._by_key.setdefault(self._key(name), name)
        return self._spelt[name]
