import base64
import contextlib
import io
from html.parser import HTMLParser

import pytest


class Page(HTMLParser):
    """A report as a browser would take it apart."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.images, self.downloads, self.sections, self._section = [], [], {}, {}, ""
        self.script, self._in_script = "", False
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.tags.append((tag, attributes))
        self._in_script |= tag == "pre"
        if tag == "section":
            self._section = attributes["id"]
        elif tag == "img":
            self.images.append(_decode(attributes["src"]))
        elif "download" in attributes:
            self.downloads[attributes["download"]] = _decode(attributes["href"])

    def handle_endtag(self, tag):
        self._in_script &= tag != "pre"

    def handle_data(self, data):
        self.script += data * self._in_script
        if self._section:
            self.sections[self._section] = self.sections.get(self._section, "") + data


def _decode(address):
    return base64.b64decode(address.partition(",")[2]).decode("utf-8-sig")


@pytest.fixture(scope="session")
def read_page():
    return Page


@pytest.fixture(scope="session")
def run_script():
    def run(text):
        names = {}
        with contextlib.redirect_stdout(io.StringIO()):
            exec(text, names)
        return names

    return run
