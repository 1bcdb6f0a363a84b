"""Reads one content block, in LangChain's spelling or any provider's, as text and files.

LangChain's own translation leaves several spellings as they are, so blocks are read here by the keys they hold. Their
bytes may be inline, as base64 or a data URI, or behind a URL or path, which is followed only if the caller opted in.
"""

import base64
import json
import re
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote, unquote_to_bytes, urlsplit
from urllib.request import url2pathname

import httpx
import regex

from proctor.errors import InputError
from proctor.ingest.files import File, read_path, why_unsupported
from proctor.ingest.limits import Limits, check_size
from proctor.text.decoding import clean_text

_TEXT = {"text", "input_text", "output_text", "refusal"}
_CONTAINERS = {"tool_result", "toolResult", "mcp_tool_result", "search_result"}
_IMAGES = {"image", "image_url", "input_image", "image_generation_call"}
_FILES = {"file", "input_file", "document", "text-plain", "media", "inline_data", "file_data"}
_AUDIO_VISUAL = {"audio", "input_audio", "audio_url", "video", "video_url"}
# How a model reached its answer is not part of what was said.
_WORKINGS = re.compile(r"reasoning.*|.*thinking|.*tool_?use|.*_call(_chunk)?|cachePoint", re.IGNORECASE)

_NESTING_KEYS = ("extras", "metadata", "source")
_INLINE_KEYS = ("base64", "data", "bytes", "file_data", "result")
_LOCATION_KEYS = ("url", "image_url", "file_url", "file_uri", "path")

_DIGIT = r"(?:[A-Za-z0-9+/_-]++|%2[BF]|\\/)"
_WRAPPED_LINE = r"(?:[A-Za-z0-9+/]{64}|[A-Za-z0-9+/]{76})\n"

# A base64 data URI in running text, with the Markdown image around it if there is one.
_EMBEDDED_URI = regex.compile(
    r"(?P<markdown>!\[(?P<alt>[^\[\]\n]{0,500})\]\()?"
    r"(?P<uri>data:(?P<mime>[\w.+/-]{0,100})(?:;[^;,\s]{1,200}){0,5};base64,"
    rf"(?={_DIGIT})(?:{_WRAPPED_LINE})*+{_DIGIT}*+(?:=|%3D)*+)"
    r"(?P<elided>\.\.\.|…)?"
    r"(?(markdown)(?: \"[^\"\n]{0,500}\")?\)?)",
    regex.IGNORECASE,
)

_TO_STANDARD = str.maketrans("-_", "+/", " \t\r\n\\")

_SCHEME = re.compile(r"(\w{2,})://")


@dataclass(frozen=True)
class BlockContent:
    """What a block holds. Whatever could not be kept is named in `warnings`."""

    text: str = ""
    files: list[File] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def read_block(block: Mapping[str, Any] | str, limits: Limits, *, fetch: bool = False) -> BlockContent:
    """The text and files in a block. URLs and paths are followed only if `fetch` is set."""
    if isinstance(block, str):
        return _read_text(block, limits)
    if not isinstance(block, Mapping):
        raise InputError(f"A content block must be a string or a dict, not {type(block).__name__}.")
    # Bedrock and Google blocks have no type: the key that holds the content names it.
    kind = str(block.get("type") or ("text" if "text" in block else next(iter(block), "empty")))
    fields = _flatten(block, kind)
    if kind == "non_standard":
        return read_block(block.get("value", {}), limits, fetch=fetch)
    if kind in _TEXT:
        return read_block(fields.get("text") or fields.get("refusal") or "", limits)
    if kind == "json":
        return _read_text(json.dumps(block.get("json"), ensure_ascii=False, default=str), limits)
    if kind in _CONTAINERS or (kind == "document" and "content" in fields):
        return read_blocks(fields.get("content") or [], limits, fetch=fetch)
    if kind in _IMAGES or kind in _FILES:
        return _read_file(fields, kind, limits, fetch)
    if kind in _AUDIO_VISUAL:
        return _skipped(f"The {kind} block", "audio and video are not supported. Add a transcript as text")
    if _WORKINGS.fullmatch(kind):
        return BlockContent()
    return _skipped(f"The {kind[:60]!r} block", "its type is not known. Pass it as a text, image or file block")


def read_blocks(content: object, limits: Limits, *, fetch: bool = False) -> BlockContent:
    """The content of a message or tool result: one block, or a list of them."""
    blocks: Iterable[Any] = content if isinstance(content, list | tuple) else [content]
    parts = [read_block(block, limits, fetch=fetch) for block in blocks]
    return BlockContent(
        "\n".join(part.text for part in parts if part.text),
        [file for part in parts for file in part.files],
        [warning for part in parts for warning in part.warnings],
    )


def _flatten(block: Mapping[str, Any], kind: str) -> dict[str, Any]:
    """Dialects differ mostly in how deep they nest the same few keys."""
    fields = dict(block)
    for key in (kind, "image_url", *_NESTING_KEYS):
        if isinstance(fields.get(key), Mapping):
            fields.update(fields.pop(key))
    return fields


def _first(fields: Mapping[str, Any], keys: Iterable[str]) -> Any:
    return next((fields[key] for key in keys if fields.get(key) is not None), None)


def _skipped(label: str, reason: str) -> BlockContent:
    return BlockContent(warnings=[f"{label} was not remembered: {reason}."])


def _read_text(text: str, limits: Limits) -> BlockContent:
    embedded: list[BlockContent] = []

    def extract(match: regex.Match[str]) -> str:
        label, alt = f"The {match['mime'] or 'untyped'} data URI", match["alt"] or ""
        if match["elided"]:  # quoted in talk about code, not sent
            embedded.append(_skipped(label, "it is cut short. Send it in full"))
        else:
            embedded.append(_keep(File(decode_inline(match["uri"], label, limits), caption=alt or None), label))
        return alt

    text = _EMBEDDED_URI.sub(extract, clean_text(text), concurrent=True).strip()  # other threads go on meanwhile
    if len(text.encode()) > limits.max_text_bytes:
        raise InputError(
            f"A message's text is larger than the limit of {limits.max_text_bytes:,} bytes. "
            "Split it, or raise Limits.max_text_bytes."
        )
    files = [file for part in embedded for file in part.files]
    return BlockContent(text, files, [warning for part in embedded for warning in part.warnings])


def _read_file(fields: Mapping[str, Any], kind: str, limits: Limits, fetch: bool) -> BlockContent:
    given_name = _first(fields, ("filename", "name", "title"))
    name = str(given_name) if given_name else None
    label = f"The {kind} block" + (f" {name!r}" if name else "")
    if str(_first(fields, ("mime_type", "media_type"))).startswith(("audio/", "video/")):
        return _skipped(label, "audio and video are not supported. Add a transcript as text")

    inline, location = _first(fields, _INLINE_KEYS), _first(fields, _LOCATION_KEYS)
    is_plain = "text" in (fields.get("type"), fields.get("source_type"))
    plain = _first(fields, ("text", "data", "url") if is_plain else ("text",))
    if isinstance(plain, str) and kind not in _IMAGES:
        data = clean_text(plain).encode()
    elif isinstance(inline, bytes | bytearray):
        data = bytes(inline)
    elif isinstance(inline, str):
        data = decode_inline(inline, label, limits)
    elif isinstance(location, str) and is_data_uri(location):
        data = decode_inline(location, label, limits)
    elif isinstance(location, str):
        return _follow(location, name, f"{label} at {describe(location)}", limits, fetch)
    elif file_id := _first(fields, ("file_id", "id")):
        return _skipped(f"{label} with file_id {file_id!r}", "only its provider can open it. Pass its bytes as base64")
    else:
        return _skipped(label, "it holds no data. Pass its bytes as base64")
    check_size(len(data), label, limits)
    return _keep(File(data, name=name), label)


def _follow(location: str, name: str | None, label: str, limits: Limits, fetch: bool) -> BlockContent:
    if _scheme(location) not in ("", "http", "https", "file"):
        return _skipped(label, "only http, https and file URLs can be fetched. Pass its bytes as base64")
    if not fetch:
        return _skipped(label, "URLs and paths in messages are not followed. Set fetch=True, or pass its bytes")
    fetched = fetch_file(location, limits)
    return _keep(File(fetched.source, name=name or fetched.name), label)


def _keep(file: File, label: str) -> BlockContent:
    """A model may well take formats that memory does not; the rest of the message is still worth keeping."""
    if isinstance(file.source, bytes) and (reason := why_unsupported(file.source)):
        return _skipped(label, f"it {reason}")
    return BlockContent(files=[file])


def is_data_uri(value: str) -> bool:
    """Whether a string carries its content, as opposed to pointing at it."""
    return value[:5].lower() == "data:"


def decode_inline(value: str, label: str, limits: Limits) -> bytes:
    """The bytes in a data URI or in bare base64, which may be wrapped, unpadded or URL-safe."""
    if is_data_uri(value):
        header, _, value = value.partition(",")
        if not header.lower().endswith(";base64"):
            check_size(len(value) // 3, label, limits)
            return unquote_to_bytes(value)
    digits = unquote(value).translate(_TO_STANDARD).rstrip("=")
    check_size(len(digits) * 3 // 4, label, limits)
    try:
        return base64.b64decode(digits + "=" * (-len(digits) % 4), validate=True)
    except ValueError as error:
        raise InputError(f"{label} holds malformed base64 ({error}). Encode the whole file again.") from error


def describe(location: str) -> str:
    """A location fit for messages and logs: short, and without a password or signed query."""
    if _scheme(location):
        location = re.sub(r"(?<=://)[^/]*@", "", re.split("[?#]", location)[0], count=1)
    return location if len(location) <= 120 else f"{location[:120]}…"


def fetch_file(location: str, limits: Limits, *, timeout: float = 30.0) -> File:
    """Read a path or an http, https or file URL, giving up past `timeout` seconds or the byte limit."""
    shown, scheme = describe(location), _scheme(location)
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
