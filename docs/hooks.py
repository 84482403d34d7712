"""Lets a page link to any file of the repository, as it can on GitHub.

MkDocs knows only docs/, so such files are copied into the site, under repository/.
"""

import posixpath
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

ROOT = Path(__file__).resolve().parents[1]
LINK = re.compile(r"(?<=\]\()(?!\w+:)[^)#\s]+(?=[)#])")


def target(file: File, link: str) -> Path:
    return (Path(file.abs_src_path or "").parent / link).resolve()


def site_path(path: Path) -> str:
    name = path.relative_to(ROOT).as_posix()
    return name.removeprefix("docs/") if name.startswith("docs/") else f"repository/{name}"


def on_files(files: Files, config: MkDocsConfig) -> None:
    pages = list(files.documentation_pages())
    while pages:
        page = pages.pop()
        for path in (target(page, link) for link in LINK.findall(page.content_string)):
            if path.is_file() and site_path(path) not in files.src_uris:
                files.append(new := File.generated(config, site_path(path), abs_src_path=str(path)))
                if new.is_documentation_page():
                    pages.append(new)


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    def moved(link: re.Match[str]) -> str:
        if not (path := target(page.file, link[0])).is_file():
            return link[0]  # MkDocs reports it.
        return posixpath.relpath(site_path(path), posixpath.dirname(page.file.src_uri) or ".")

    return LINK.sub(moved, markdown)
