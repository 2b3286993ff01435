"""A solution as a reader would type it in from the text."""

import re

NUMBER = r"-?\d(?:[\d,]*\d)?(?:\.\d+)?(?:e[-+]?\d+)?"
IN_JSON = "the full advice, which is in the JSON"


def number(pattern, text, otherwise=None):
    """The number at the `#` of a pattern."""
    found = re.search(pattern.replace("#", f"({NUMBER})"), text)
    return float(found[1].replace(",", "")) if found else otherwise


def named(pattern, text):
    """The numbers at `#`, by the names at `@`."""
    pattern = pattern.replace("#", f"(?P<number>{NUMBER})").replace("@", r"(?P<name>\w+)")
    return {own["name"]: number("#", own["number"]) for own in re.finditer(pattern, text)}


def paragraphs(text):
    """Prose on one line, and each table as its rows of cells."""
    return [
        [re.split(r"  +", line.strip()) for line in own.splitlines()]
        if own.startswith("  ")
        else " ".join(own.split())
        for own in text.split("\n\n")
    ]


def prose(text):
    return " ".join(own for own in paragraphs(text) if isinstance(own, str))


def table(blocks, title):
    return next((own[1:] for own in blocks if isinstance(own, list) and own[0][0] == title), [])


def typed_back(text, saved):
    """`saved` is the JSON. Only names are read from it, and advice for which the text refers to it."""
    if saved["problem"] == "erm":
        return {"classifier": _classifier(text, saved["classifier"]["features"])}
    reader = {"transfer": _bonuses, "classification": _offers, "regression": _offers}
    return {"rule": _rule(prose(text)), "mechanism": reader.get(saved["problem"], _purchases)(text, saved)}


def _rule(words):
    chosen = named(r"@ # \(quality", words) or named("@ by #", "".join(re.findall(r"weighs .*?\. ", words)))
    rule = {"weights": list(chosen.values()) or None, "threshold": number("Accept scores of #", words)}
    return {key: own for key, own in rule.items() if own is not None}


def _offers(text, saved):
    blocks, offers = paragraphs(text), {}
    for place, words in enumerate(blocks):
        opening = isinstance(words, str) and re.match(r"(?:For (\S+), )?(?:discount|offer no)", words, re.I)
        if not opening:
            continue
        name = opening[1] or next(iter(saved["mechanism"]))
        advice = [_band(*row) for row in table(blocks[place + 1 : place + 2], "rejected scores")]
        if "Advise agents" in words:
            advice = named("# of @", re.search(r"Advise agents.*?\. ", words)[0])
        if IN_JSON in words:
            advice = saved["mechanism"][name]["recommendation"]
        offers[name] = {
            "discount": named("@ by # a unit", words),
            "floor": number(r"# \((?:the|both) floor", words, 0.0),
            "cap": number(r"# \((?:the|both floor and) cap", words),
            "recommendation": advice or None,
        }
    return offers


def _band(who, what):
    def ends(opening):
        low = number(f"{opening}#", who)
        return None if low is None else [low, number(f"{opening}{NUMBER} to #", who, low)]

    return {
        "score": ends("^"),
        "quality": ends("quality "),
        "share": number("share of #", who, 1.0),
        "use": what.split(" until ")[0].split()[1::2],
        "until_quality": number("quality is #", what),
        "until_subsidy": number("subsidy is #", what),
    }


def _bonuses(text, saved):
    rows, offers = table(paragraphs(text), "group"), {}
    for name, own in saved["mechanism"].items():
        paid = [row for row in rows if row[0] == name and row[1].startswith("target")]
        advice = own.get("recommendation", []) if IN_JSON in prose(text) else []
        offers[name] = {"bonus": {row[1]: number("#", row[3]) for row in paid}, "recommendation": advice}
    return offers


def _purchases(text, saved):
    if IN_JSON in prose(text):
        return saved["mechanism"]
    advice = re.findall(r"Unaided, group (\S+) .*?Advise it to buy (.*?), and pay", prose(text))
    return {name: {"buy": named("# of @", bought)} for name, bought in advice}


def _classifier(text, features):
    if everyone := re.search("It (accepts|rejects) everyone", text):
        return {"weights": [0.0] * len(features), "intercept": 1.0 if everyone[1] == "accepts" else -1.0}
    weights = {name: number("#", weight) for name, weight in table(paragraphs(text), "feature")}
    return {"weights": weights, "intercept": -number("at least #", prose(text))}


def said(result):
    return " ".join(str(result).split())
