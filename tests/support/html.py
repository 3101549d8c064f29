"""HTML as a browser takes it apart."""

from html.parser import HTMLParser


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = [], [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes.append(dict(attributes))

    def handle_data(self, data):
        self.text += data.replace("\u200b", "")

    def values(self, name):
        return [attributes[name] for attributes in self.attributes if name in attributes]
