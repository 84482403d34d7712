"""Downloads the public data that the benchmarks and the papers' recipes read."""

import argparse
import sys
import tomllib
from pathlib import Path

import requests
from fetching import TIMEOUT_SECONDS, DownloadError, fetch, headers

GITHUB = "https://raw.githubusercontent.com"
WIKIMEDIA = "https://dumps.wikimedia.org"
ASK_FOR_CONTACT = "Wikimedia asks who is downloading: give your e-mail address or URL as --contact."
SOURCES = tomllib.loads(Path(__file__).with_name("sources.toml").read_text("utf-8"))["source"]
NAMES = list(dict.fromkeys(source["name"] for source in SOURCES))


def download(name: str, folder: Path, server: str = GITHUB) -> list[Path]:
    """Every file of one of `NAMES`, into `folder/name`."""
    return [
        fetch(f"{server}/{source['at']}/{source.get('as', file)}", folder / name / file, checksum)
        for source in SOURCES
        if source["name"] == name
        for file, checksum in source["files"].items()
    ]


def download_dump(
    dump: str, folder: Path, server: str = WIKIMEDIA, contact: str | None = None
) -> Path:
    """The articles of a dump such as `enwiki-20160701`, checked against Wikimedia's own list."""
    wiki, _, date = dump.partition("-")
    if not (wiki.isidentifier() and date.isdigit()):
        raise DownloadError(
            f"Name a dump by its wiki and date, as in enwiki-20160701, not {dump!r}."
        )
    base, name = f"{server}/{wiki}/{date}", f"{dump}-pages-articles.xml.bz2"
    if (path := folder / "dumps" / name).exists():  # Wikimedia deletes its list with the dump.
        return path
    url = f"{base}/{dump}-sha1sums.txt"
    sums = requests.get(url, headers=headers(contact), timeout=TIMEOUT_SECONDS)
    if not sums.ok and sums.status_code not in (404, 410):
        unnamed = sums.status_code in (403, 429) and not contact
        remedy = ASK_FOR_CONTACT if unnamed else "Try again later, or use a mirror (--server)."
        raise DownloadError(f"{url} answered HTTP {sums.status_code} {sums.reason}. {remedy}")
    listed = [line.split()[0] for line in sums.text.splitlines() if line.endswith(f" {name}")]
    if not listed:
        raise DownloadError(
            f"{base} lists no {name} (HTTP {sums.status_code}). Only recent dumps are kept, so "
            f"choose a finished one from {server}/{wiki}/."
        )
    return fetch(f"{base}/{name}", path, listed[0], contact)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "folder", type=Path, help="the data folder; what it has is not fetched again"
    )
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(NAMES)}; by default, all")
    parser.add_argument("--dump", help="instead, a whole Wikipedia dump, such as enwiki-20160701")
    parser.add_argument("--server", help="a mirror of GitHub's raw files, or of Wikimedia's dumps")
    parser.add_argument("--contact", help="your e-mail address or URL, which Wikimedia asks for")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(NAMES):
        parser.error(f"unknown data {', '.join(sorted(unknown))}; choose from {', '.join(NAMES)}")
    try:
        if arguments.dump:
            if not (arguments.contact or arguments.server):
                print(ASK_FOR_CONTACT, file=sys.stderr)
            server = arguments.server or WIKIMEDIA
            print(download_dump(arguments.dump, arguments.folder, server, arguments.contact))
        for name in arguments.names or ([] if arguments.dump else NAMES):
            files = download(name, arguments.folder, arguments.server or GITHUB)
            print(f"{arguments.folder / name}: {len(files)} files")
    except OSError as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
