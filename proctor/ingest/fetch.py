"""Gets the file behind a URL or path that a message names. Used only when the caller has opted in."""

import re
import time
from urllib.parse import unquote, urlsplit
from urllib.request import url2pathname

import httpx

from proctor.errors import InputError
from proctor.ingest.files import File, check_size, read_path
from proctor.ingest.limits import Limits

_SCHEME = re.compile(r"(\w{2,})://")


def can_fetch(location: str) -> bool:
    """Whether this is a path, or an http, https or file URL."""
    return _scheme(location) in ("", "http", "https", "file")


def describe(location: str) -> str:
    """A location fit for messages and logs: short, and without a password or signed query."""
    if _scheme(location):
        location = re.sub(r"(?<=://)[^/]*@", "", re.split("[?#]", location)[0], count=1)
    return location if len(location) <= 120 else f"{location[:120]}…"


def fetch_file(location: str, limits: Limits, *, timeout: float = 30.0) -> File:
    """Download or read a file, giving up past `timeout` seconds or the byte limit."""
    shown, scheme = describe(location), _scheme(location)
    if not can_fetch(location):
        raise InputError(f"{shown} cannot be fetched: only http, https and file URLs can. Pass its bytes.")
    if not scheme:
        return File(read_path(location, limits), name=_base_name(location))
    try:
        path = urlsplit(location).path
        data = read_path(url2pathname(path), limits) if scheme == "file" else _download(location, limits, timeout)
    except InputError:
        raise
    except (httpx.TimeoutException, TimeoutError) as error:
        raise InputError(f"{shown} timed out after {timeout:g} s. Download it and pass its bytes.") from error
    except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
        raise InputError(f"{shown} could not be fetched ({error}). Check the URL, or pass its bytes.") from error
    return File(data, name=_base_name(unquote(path)))


def _download(url: str, limits: Limits, timeout: float) -> bytes:
    shown = describe(url)
    deadline = time.monotonic() + timeout  # httpx times each read, so a trickle would never end
    data = bytearray()
    with httpx.stream("GET", url, timeout=timeout, follow_redirects=True) as response:
        if not response.is_success:
            raise InputError(f"{shown} answered HTTP {response.status_code}. Check the URL, or pass its bytes.")
        check_size(int(response.headers.get("content-length", 0)), shown, limits)
        for chunk in response.iter_bytes():
            data += chunk
            check_size(len(data), shown, limits)
            if time.monotonic() > deadline:
                raise TimeoutError
    return bytes(data)


def _scheme(location: str) -> str:
    match = _SCHEME.match(location)
    return match[1].lower() if match else ""


def _base_name(path: str) -> str | None:
    return re.split(r"[/\\]", path)[-1] or None
