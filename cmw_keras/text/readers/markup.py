"""Stray HTML and wiki markup in text that is otherwise prose."""

import html
import re

_INLINE_TAGS = (
    "a|abbr|b|bdi|bdo|big|cite|code|data|del|dfn|em|font|i|ins|kbd|mark|noinclude|nowiki|"
    "onlyinclude|includeonly|q|s|samp|small|span|strike|strong|sub|sup|time|tt|u|var|wbr"
)
# These part the words on either side.
BLOCK_TAGS = (
    r"blockquote|br|caption|categorytree|center|ce|chem|d[dlt]|div|gallery|graph|h[1-6r]|hiero|"
    r"imagemap|indicator|li|mapframe|maplink|math|[ou]l|p|poem|pre|r[bpt]|ruby|ref|references|"
    r"score|section|source|syntaxhighlight|table|t[dhr]|templatedata|templatestyles|timeline"
)
# Attributes need a value, so that `a <b and c> d` stays.
_END_OF_TAG = r"(?:\s++[\w:-]{1,30}+\s*+=[^<>]{0,500}+|\s*+/?)>"
_INLINE = re.compile(rf"</?(?:{_INLINE_TAGS}){_END_OF_TAG}", re.IGNORECASE)
_UNCLOSED_REFERENCE = r'<ref name="[^"<>]{0,500}+"/?'
_BLOCK = re.compile(rf"</?(?:{BLOCK_TAGS}){_END_OF_TAG}|{_UNCLOSED_REFERENCE}", re.IGNORECASE)
_FORMULA = re.compile(r"<(math|chem|ce|score)\b[^<>]{0,500}+>[^<]{0,2000}+</\1>")
_EXPONENT = re.compile(r"<sup\b[^<>]{0,500}+>(?!(?:[^\W\d]{2,4}|[aeo])</)", re.IGNORECASE)
_BASE = re.compile(r"<sub\b(?<=\d<sub)", re.IGNORECASE)
_LINK = re.compile(r"\[\[(?:[^\[\]]{0,500}\|)?([^\[\]|]{0,500}+)\]\]")
_MEDIA_LINK = re.compile(r"\[\[(?:File|Image|Category):[^\[\]]{0,500}+\]\]", re.IGNORECASE)
_TEMPLATE = re.compile(r"\{\{[^{}]{0,2000}+\}\}")
_COMMENT = re.compile(r"<!--.{0,2000}?-->")
_BOLD_OR_ITALIC = re.compile("'{2,}")
_ENTITY = re.compile(r"&(?:amp;)*(#?\w{1,8};)")


def unescape(text: str) -> str:
    """Decodes entities, even those that were escaped again. Unlike in HTML, `&copy=1` is none."""
    return _ENTITY.sub(lambda entity: html.unescape("&" + entity[1]), text)


def mark_exponents(text: str) -> str:
    """Puts `^` in `10<sup>6</sup>`, lest it become 106. `19<sup>th</sup>` stays one word."""
    return _BASE.sub(r" \g<0>", _EXPONENT.sub(r"^\g<0>", text))


def without_tags(text: str) -> str:
    if "<" not in text:
        return text
    return _INLINE.sub("", _BLOCK.sub(" ", _FORMULA.sub(" ", text)))


def without_markup(text: str) -> str:
    """Drops tags, comments and templates, and leaves of a link what a reader sees."""
    if "&" in text:
        text = unescape(text)
    if "<" in text:
        text = without_tags(mark_exponents(_COMMENT.sub("", text)))
    if "''" in text:
        text = _BOLD_OR_ITALIC.sub("", text)
    if "[[" in text:
        text = _LINK.sub(r"\1", _MEDIA_LINK.sub(" ", text))
    return _TEMPLATE.sub(" ", text) if "{{" in text else text
