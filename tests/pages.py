"""Reading a report."""

import shlex
from base64 import b64decode
from html.parser import HTMLParser

ODD_NAMES = ("<b>&", "=1+1", "_$x^$")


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
        links = [attributes for tag, attributes in self.tags if tag == "a"]
        return {link["download"]: b64decode(link["href"].partition(",")[2]).decode() for link in links}
