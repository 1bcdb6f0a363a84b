"""E-mail (.eml, .mbox, .msg), and web pages saved like it (.mht): headers, text, quotations and attachments."""

import codecs
import re
import struct
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from email import errors, message_from_bytes, policy
from email.message import Message
from email.utils import format_datetime
from itertools import dropwhile
from operator import not_
from typing import cast

from proctor.errors import InputError
from proctor.ingest.files import Attachment, File
from proctor.ingest.limits import Limits
from proctor.ingest.readers.protocol import Part, Reading, Section, joined, parts_of
from proctor.ingest.readers.text import html_body
from proctor.text.decoding import Decoded, clean_text, decode
from proctor.text.tables import Table, split_tables

_SHOWN = ("From", "To", "Cc", "Date", "Subject")
_HEADERS = re.compile(rb"(?:From .*\n)?(?:[!-9;-~]+:.*\n(?:[ \t].*\n)*+)++")
_ADDRESSED = re.compile(rb"^(?:From|To|Subject):", re.IGNORECASE | re.MULTILINE)
_BY_A_MAILER = re.compile(rb"^(?:MIME-Version|Message-ID|Received|Content-Type):", re.IGNORECASE | re.MULTILINE)
_NEXT_IN_MAILBOX = re.compile(rb"\n(?=From \S+ .*\n[!-9;-~]+:)")
_HEAD_BYTES = 2**17
_PAGE_FURNITURE = ("text/css", "text/javascript", "application/javascript", "font/")

_CURE = "Save it from Outlook as .eml or as a PDF, and add that."
_DAMAGE = (OSError, ValueError, LookupError, TypeError, AssertionError, RecursionError, struct.error)

_QUOTE_MARKS = re.compile(r"(?:>[ \t]?)*")
_FIELD = re.compile(r"\*{0,2}[^\W\d_][^\s:：]{0,14}(?: \w+)? ?[:：]\*{0,2}\s?(\S.*)")  # "From: …", in any language
_DATED = re.compile(r"\b(?:19|20)\d\d(?!\d)|\d\d?[/.-]\d\d?[/.-]\d\d")
_DIVIDER = re.compile(r"\s*(?:[-_]{2,}(?:[^-_]{1,40}[-_]{2,})?)?\s*")  # "-----Original Message-----", or nothing
_LONGEST_SOURCE = 300


def read_mail(file: Attachment, limits: Limits) -> Reading | None:
    data = file.data.removeprefix(codecs.BOM_UTF8).lstrip()
    headers = found[0] if (found := _HEADERS.match(data[:_HEAD_BYTES])) else b""
    signs = len(_BY_A_MAILER.findall(headers)) + file.is_named(".eml")
    if not signs or signs + bool(_ADDRESSED.search(headers)) < 2:
        return None  # a memo that a person typed may open with the same words
    data, *later = _NEXT_IN_MAILBOX.split(data) if data.startswith(b"From ") else [data]
    try:
        message = message_from_bytes(data, policy=policy.default)
        pieces = [_piece(part, file, limits) for part in _leaves(message)]
        shown = {name: str(message.get(name, "")) for name in _SHOWN}
    except InputError:
        raise
    except (errors.MessageError, ValueError, LookupError, AttributeError, RecursionError) as error:
        raise InputError(f"{file.name} is a damaged e-mail ({error}). Save it from your mail program.") from error
    if any(isinstance(defect, errors.CloseBoundaryNotFoundDefect) for defect in message.defects):
        pieces.append(Reading(warnings=[f"{file.name} is cut short, so its end may be missing. Save it again."]))
    reading = _letter(shown, pieces, "message/rfc822")
    others = [File(other, name=f"message {number}.eml") for number, other in enumerate(later, 2)]
    return replace(reading, files=[*reading.files, *others])


def _letter(headers: Mapping[str, str], pieces: Sequence[Reading], mime: str) -> Reading:
    """One reading of a message's headers, bodies and attachments."""
    files = [file for piece in pieces for file in piece.files]
    headers = {**headers, "Attachments": ", ".join(file.name for file in files if file.name)}
    lines = {name: f"{name}: {value}" for name, value in headers.items() if value}
    source = "\n".join(lines.pop(name) for name in ("From", "Date", "Subject") if name in lines)
    body = [part for piece in pieces for part in parts_of(piece.content)]
    content = _thread_of(source, [*lines.values(), *body])
    return Reading(content, mime=mime, files=files, warnings=[text for piece in pieces for text in piece.warnings])


def _leaves(part: Message) -> Iterator[Message]:
    """Of the versions of one body, only the richest that is text: the plain one loses tables, or is a stub."""
    if part.get_content_maintype() != "multipart" or not part.is_multipart():
        yield part
        return
    children = cast(list[Message], part.get_payload())
    if part.get_content_subtype() == "alternative":
        bodies = [child for child in children if child.is_multipart() or _is_body(child)]
        children = [child for child in children if child not in bodies[:-1]]
    for child in children:
        yield from _leaves(child)


def _is_body(part: Message) -> bool:
    is_attached = part.get_filename() or part.get_content_disposition() == "attachment"
    return not is_attached and part.get_content_type() in ("text/plain", "text/html")


def _piece(part: Message, file: Attachment, limits: Limits) -> Reading:
    if part.is_multipart():  # a message that was forwarded whole
        inner = cast(list[Message], part.get_payload())
        name = part.get_filename() or "forwarded.eml"
        return Reading(files=[File(message.as_bytes(policy=policy.compat32), name=name) for message in inner])
    data = cast(bytes, part.get_payload(decode=True))
    if not data.strip() or (part.get_content_type().startswith(_PAGE_FURNITURE) and not part.get_filename()):
        return Reading()
    if not _is_body(part):
        return Reading(files=[File(data, name=part.get_filename())])
    body = _decoded(data, part.get_content_charset(), file)
    reading = html_body(body.text, file.name, limits) if part.get_content_subtype() == "html" else Reading(body.text)
    return replace(reading, warnings=[*body.warnings, *reading.warnings])


def _decoded(data: bytes, charset: str | None, file: Attachment) -> Decoded:
    if charset and not file.encoding:
        with suppress(LookupError, UnicodeError):  # mailers do declare the wrong one
            return Decoded(clean_text(data.decode(charset)))
    return decode(data, file.name, file.encoding)


def read_outlook(file: Attachment, limits: Limits) -> Reading:
    from oxmsg import Message

    try:
        message = Message.load(file.data)
        people = (f"{person.name} <{person.email_address}>" for person in message.recipients)
        headers = {
            "From": message.sender or "",
            "To": ", ".join(people),
            "Date": format_datetime(message.sent_date) if message.sent_date else "",
            "Subject": message.subject,
        }
        html, plain = message.html_body, message.body
        attached = [(attachment.file_name, attachment.file_bytes) for attachment in message.attachments]
    except _DAMAGE as error:
        raise InputError(f"{file.name} is a damaged Outlook message ({error}). {_CURE}") from error
    body = html_body(html, file.name, limits) if html else Reading(plain or "")
    warnings = [
        f"{name or 'An item'} in {file.name} is a link or another Outlook item, and was not read. Add it by itself."
        for name, data in attached
        if not data
    ]
    if html is None and plain is None:
        warnings.append(f"{file.name} has no body in plain text or HTML, so none was read. {_CURE}")
    files = [File(data, name=name) for name, data in attached if data]
    return _letter(headers, [body, Reading(files=files, warnings=warnings)], file.mime)


@dataclass
class _Mail:
    """`source` says who wrote it and when. `depth` is the number of quote marks before its lines."""

    source: str
    depth: int
    lines: list[Part] = field(default_factory=list)


def _thread_of(source: str, body: Iterable[Part]) -> list[Part]:
    """The mails from the earliest to the latest, so that a later word comes after the one that it changes."""
    parts = [piece for part in body for piece in (split_tables(part) if isinstance(part, str) else [part])]
    mails = _mails(source, [line for part in parts for line in (part.split("\n") if isinstance(part, str) else [part])])
    thread: list[Part] = []
    for mail in reversed(mails):
        for part in joined(mail.lines) or [""]:
            if isinstance(part, Table):
                thread.append(part)
            elif isinstance(part, str) and (part.strip() or mail is mails[0]):
                thread.append(Section(mail.source, part.strip(), is_quoted=mail is not mails[0]))
    return thread


def _mails(source: str, lines: Sequence[Part]) -> list[_Mail]:
    mails = [_Mail(source, 0)]
    open_mails, at = [mails[0]], 0
    while at < len(lines):
        depth, text = _unquoted(lines[at])
        while text and open_mails[-1].depth > depth:
            open_mails.pop()
        mail = open_mails[-1]
        if fields := _header_fields(lines, at):
            while mail.lines and isinstance(mail.lines[-1], str) and _DIVIDER.fullmatch(mail.lines[-1]):
                mail.lines.pop()
            earlier = _Mail("; ".join(fields)[:_LONGEST_SOURCE], depth)
        elif depth > mail.depth and (top := _attribution(mail.lines)) is not None and _is_whole(lines, at, mail.depth):
            earlier = _Mail(" ".join(map(str, mail.lines[top:])).strip(), mail.depth + 1)
            del mail.lines[top:]
        else:
            earlier = _Mail("", depth)
        if earlier.source:
            mails.append(earlier)
            open_mails.append(earlier)
            at += len(fields)
        else:
            mail.lines.append("> " * (depth - mail.depth) + text if isinstance(lines[at], str) else lines[at])
            at += 1
    return mails


def _unquoted(line: Part) -> tuple[int, str]:
    marks = _QUOTE_MARKS.match(line) if isinstance(line, str) else None
    return (marks[0].count(">"), marks.string[marks.end() :].rstrip()) if marks else (0, "")


def _header_fields(lines: Sequence[Part], start: int) -> list[str]:
    """The sender, date, recipients and subject that Outlook, or any program that forwards, puts over a mail."""
    fields = []
    for line in lines[start : start + 7]:
        if not _FIELD.fullmatch(text := _unquoted(line)[1]):
            break
        fields.append(text.replace("*", ""))
    is_addressed = any("@" in text or text.startswith("From") for text in fields[:1])
    return fields if len(fields) > 2 and is_addressed and any(map(_DATED.search, fields[1:])) else []


def _attribution(lines: Sequence[Part]) -> int | None:
    """Where their closing words begin, if those are such as "On 3 May 2025, Ana wrote:". They may be wrapped once."""
    for start in [at for at in range(len(lines) - 1, max(len(lines) - 6, -1), -1) if lines[at]][:2]:
        text = " ".join(map(str, lines[start:])).strip()
        if text.endswith((":", "：")) and _DATED.search(text) and len(text) <= _LONGEST_SOURCE:
            return start
    return None


def _is_whole(lines: Sequence[Part], start: int, depth: int) -> bool:
    """Whether a quotation has no answers between its lines, which would make sense only where they stand."""
    is_quoted = (found > depth for found, text in map(_unquoted, lines[start:]) if text)
    return not any(dropwhile(not_, dropwhile(bool, is_quoted)))
