"""Small instances, and the command run in this process."""

import json
import shlex
from base64 import b64decode
from html.parser import HTMLParser

import numpy as np
import pandas as pd
from click.testing import CliRunner

from milp_mech.cli import main

ODD_NAMES = ("<b>&", "=1+1", "_$x^$")
COST = "groups.all.costs.study"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts.append(text)

    @property
    def command(self):
        return shlex.split(next(text for text in self.texts if text.startswith("milp-mech ")))[1:]

    @property
    def files(self):
        links = [own for tag, own in self.tags if tag == "a"]
        return {link["download"]: b64decode(link["href"].partition(",")[2]).decode() for link in links}


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def spec(names=("all",), **groups):
    group = {
        "share": 1,
        "costs": {"study": 5, "cheat": 4},
        "population": {"points": [0.3, 0.4, 0.45, 0.7]},
        "likelihood": {"x": [0.3, 0.5], "y": [0.1, 0.9]},
    }
    return {
        "problem": "classification",
        "attributes": ["score"],
        "quality": [1.0],
        "rule": {"threshold": 0.5},
        "actions": {
            "study": {"kind": "improvement", "effect": [1.0]},
            "cheat": {"kind": "gaming", "effect": [1.0]},
        },
        "groups": dict.fromkeys(names, group | groups),
    }


def people(count=200, seed=0):
    rng = np.random.default_rng(seed)
    score = rng.integers(0, 21, count) / 20
    repaid = 1 * (rng.random(count) < 1 / (1 + np.exp(-8 * (score - 0.45))))
    return pd.DataFrame({"score": score, "repaid": repaid, "kind": rng.choice(["a", "b"], count)})


def on_rows(file):
    return spec(population={"file": file}, likelihood={"fit": "repaid"})


def saved(path, data):
    path.write_text(json.dumps(data))
    return path
