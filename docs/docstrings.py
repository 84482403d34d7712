"""Shows a docstring's example as code, so that docstrings need no Markdown fences."""

import re
import textwrap
from typing import Any

import griffe

EXAMPLE = re.compile(r"^Example:\n((?: {4}.*\n|\n(?= {4}))+)|^(>>> (?:.+\n)+)", re.MULTILINE)


def fenced(example: re.Match[str]) -> str:
    code = textwrap.dedent(example[1] or example[2])
    return f"```{'pycon' if code.startswith('>>>') else 'python'}\n{code}```\n"


class FencedExamples(griffe.Extension):
    def on_instance(self, *, obj: griffe.Object, **_: Any) -> None:
        if obj.docstring and "```" not in obj.docstring.value:
            obj.docstring.value = EXAMPLE.sub(fenced, obj.docstring.value + "\n").rstrip()
