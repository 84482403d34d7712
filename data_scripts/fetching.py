"""Downloading one file: cached, checked, and going on after a cut connection."""

import hashlib
import time
from importlib.metadata import version
from pathlib import Path

import requests

from cmw_keras.display import Bar

ATTEMPTS = 5  # in a row that bring nothing new
PAUSE_SECONDS = 2
TIMEOUT_SECONDS = 60
MAX_PAUSE_SECONDS = 300
_ALGORITHMS = {40: "sha1", 64: "sha256"}


class DownloadError(OSError):
    """The message says what to do."""


def headers(contact: str | None = None) -> dict[str, str]:
    """The User-Agent is as Wikimedia's policy asks: `client/version (contact) library/version`."""
    if contact is not None and not (contact.isascii() and contact.isprintable()):
        raise DownloadError(f"The contact must be an e-mail address or a URL, not {contact!r}.")
    about = "; ".join(filter(None, [contact, "data download bot"]))
    agent = f"cmw-keras/{version('cmw-keras')} ({about}) python-requests/{requests.__version__}"
    return {"User-Agent": agent, "Accept-Encoding": "identity"}


def fetch(url: str, path: Path, checksum: str, contact: str | None = None) -> Path:
    """`path` appears only once it has this SHA-1 or SHA-256. Until then it is `path.part`."""
    if path.exists():
        if _digest(path, checksum) != checksum:
            raise DownloadError(f"{path} has another checksum than {url}. Move or delete it.")
        return path
    path.parent.mkdir(parents=True, exist_ok=True)
    part = path.with_name(f"{path.name}.part")
    part.touch()
    failures = most = 0
    while True:
        try:
            _fetch_rest(url, part, contact)
            break
        except requests.RequestException as error:
            failures = 1 if part.stat().st_size > most else failures + 1
            most = max(most, part.stat().st_size)
            refused = error.response is not None and error.response.status_code in (403, 404, 410)
            if refused or failures == ATTEMPTS:
                raise DownloadError(f"Cannot fetch {url}: {error}. Run again to go on.") from error
            time.sleep(max(PAUSE_SECONDS * failures, _pause_asked_for(error.response)))
    if (found := _digest(part, checksum)) != checksum:
        part.unlink()
        raise DownloadError(f"{url} has the checksum {found}, not {checksum}. It was not kept.")
    return part.replace(path)


def _pause_asked_for(response: requests.Response | None) -> int:
    seconds = "" if response is None else response.headers.get("Retry-After", "")
    return min(int(seconds), MAX_PAUSE_SECONDS) if seconds.isdecimal() else 0


def _fetch_rest(url: str, part: Path, contact: str | None) -> None:
    have = part.stat().st_size
    sent = headers(contact) | ({"Range": f"bytes={have}-"} if have else {})
    with requests.get(url, headers=sent, stream=True, timeout=TIMEOUT_SECONDS) as response:
        if response.status_code == 416:  # There is no more.
            return
        response.raise_for_status()
        resumed = response.status_code == 206
        total = have * resumed + int(response.headers.get("Content-Length", 0))
        with part.open("ab" if resumed else "wb") as file, Bar() as bar:
            for block in response.iter_content(1 << 16):
                file.write(block)
                done, name = file.tell(), part.stem
                bar.update(
                    done / max(total, done), f"{name} - {done / 1e6:,.0f} of {total / 1e6:,.0f} MB"
                )


def _digest(path: Path, like: str) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, _ALGORITHMS[len(like)]).hexdigest()
