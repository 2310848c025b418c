"""What a browser would send for a form, without the browser."""

from html.parser import HTMLParser


class Form(HTMLParser):
    """The last form of a page: its `action`, and its `fields` as they are filled in."""

    def __init__(self, page):
        super().__init__()
        self._reading = None
        self.feed(page.text)

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        if tag == "form":
            self.action, self.fields = "/" + given["action"].lstrip("./"), []
        elif tag == "input" and (given.get("type") not in ("checkbox", "file") or "checked" in given):
            self.fields.append((given["name"], given.get("value", "")))
        elif tag in ("textarea", "select"):
            self.fields.append((given["name"], ""))
        self._reading = tag if tag == "textarea" or "selected" in given else None

    def handle_data(self, data):
        if self._reading:
            self.fields[-1] = (self.fields[-1][0], data.removeprefix("\n"))

    def handle_endtag(self, tag):
        self._reading = None

    def with_(self, **typed):
        return [(name, value) for name, value in self.fields if name not in typed] + list(typed.items())
