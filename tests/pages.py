"""Reading a report."""

import re
import shlex
from base64 import b64decode
from html import unescape
from html.parser import HTMLParser

ODD_NAMES = ("<b>&", "=1+1", "_$x^$")


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.html, self.tags, self.texts = html, [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts.append(text)

    @property
    def sections(self):
        """The HTML of each, by heading."""
        found = re.findall(r"<section[^>]*>\s*<h2>(.*?)</h2>(.*?)</section>", self.html, re.DOTALL)
        return {unescape(heading): Page(body) for heading, body in found}

    @property
    def text(self):
        return " ".join(" ".join(self.texts).split())

    @property
    def rows(self):
        """The cells of each row of its tables, by the first."""
        rows = [re.findall(r"<td[^>]*>([^<]*)", row) for row in self.html.split("</tr>")]
        return {unescape(cells[0]): [unescape(cell) for cell in cells[1:]] for cells in rows if cells}

    @property
    def command(self):
        return shlex.split(next(text for text in self.texts if text.startswith("milp-mech ")))[1:]

    @property
    def files(self):
        links = [attributes for tag, attributes in self.tags if tag == "a"]
        return {link["download"]: b64decode(link["href"].partition(",")[2]).decode() for link in links}
