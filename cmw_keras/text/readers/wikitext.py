"""The running prose of a page of wiki markup."""

import re

import mwparserfromhell
from mwparserfromhell import nodes
from mwparserfromhell.wikicode import Wikicode

from cmw_keras.text.readers.markup import BLOCK_TAGS, mark_exponents, without_tags

_HIDDEN_TAGS = re.compile(
    "ref|references|table|gallery|imagemap|timeline|math|chem|ce|score|graph|hiero|source|"
    r"syntaxhighlight|pre|includeonly|templatedata|mapframe|ul|ol|dl|h\d"
)
_BLOCK_TAGS = re.compile(BLOCK_TAGS)
_MEDIA_FILE = re.compile(r"\.(?:jpe?g|png|gif|svg|tiff?|og[gv]|webm)$", re.IGNORECASE)
_LANGUAGE = re.compile(r"[a-z]{2,3}(?:-[a-z]+)*|simple")
_STYLE_OR_SWITCH = re.compile(r"'{2,}|__[A-Z]+__")
# List items, and rows of tables that were opened by a template.
_NOT_PROSE = re.compile(r"^(?::*[*#;]| *[|!]| *\{\|).*|^:+|^-{4,}", re.MULTILINE)


def prose(markup: str, hidden_links: set[str]) -> str:
    """Drops templates, tables, references, headings, lists, and links to `hidden_links`."""

    def render(code: Wikicode | None) -> str:
        return "".join(map(show, code.nodes)) if code else ""

    def show(node: nodes.Node) -> str:
        match node:
            case nodes.Text():
                return without_tags(node.value)  # those that are never closed
            case nodes.HTMLEntity():
                return node.normalize()
            case nodes.ExternalLink():
                return render(node.title)
            case nodes.Wikilink():
                namespace, _, name = str(node.title).strip().partition(":")
                if name and (
                    namespace.strip().lower() in hidden_links
                    or _MEDIA_FILE.search(name)
                    or (_LANGUAGE.fullmatch(namespace) and not node.text)
                ):
                    return ""
                return render(node.text or node.title).lstrip(":")
            case nodes.Tag() if not _HIDDEN_TAGS.fullmatch(str(node.tag).lower()):
                if node.self_closing:
                    return node.wiki_markup or " "
                space = " " if _BLOCK_TAGS.fullmatch(str(node.tag).lower()) else ""
                return space + render(node.contents) + space
            case nodes.Heading():
                return "\n\n"
        return ""

    # Bold and italics are often left open, which would derail the parse of what surrounds them.
    text = render(mwparserfromhell.parse(mark_exponents(markup), skip_style_tags=True))
    return _NOT_PROSE.sub("", _STYLE_OR_SWITCH.sub("", text))
