"""E-mail (.eml, .mbox), and web pages saved in the same form (.mht): the headers, the text, and the attachments."""

import codecs
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from email import errors, message_from_bytes, policy
from email.message import Message
from typing import cast

from proctor.errors import InputError
from proctor.ingest.files import Attachment, File
from proctor.ingest.limits import Limits
from proctor.ingest.readers.protocol import Reading, parts_of
from proctor.ingest.readers.threads import thread_of
from proctor.text.decoding import Decoded, clean_text, decode

_SHOWN = ("From", "To", "Cc", "Date", "Subject")
_HEADERS = re.compile(rb"(?:From .*\n)?(?:[!-9;-~]+:.*\n(?:[ \t].*\n)*+)++")
_ADDRESSED = re.compile(rb"^(?:From|To|Subject):", re.IGNORECASE | re.MULTILINE)
_BY_A_MAILER = re.compile(rb"^(?:MIME-Version|Message-ID|Received|Content-Type):", re.IGNORECASE | re.MULTILINE)
_NEXT_IN_MAILBOX = re.compile(rb"\n(?=From \S+ .*\n[!-9;-~]+:)")
_HEAD_BYTES = 2**17
_PAGE_FURNITURE = ("text/css", "text/javascript", "application/javascript", "font/")


class MailFiles:
    def read(self, file: Attachment, limits: Limits) -> Reading | None:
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
        reading = letter(shown, pieces, "message/rfc822")
        others = [File(other, name=f"message {number}.eml") for number, other in enumerate(later, 2)]
        return replace(reading, files=[*reading.files, *others])


def letter(headers: Mapping[str, str], pieces: Iterable[Reading], mime: str) -> Reading:
    """One reading of a message's headers, bodies and attachments."""
    pieces = list(pieces)
    files = [file for piece in pieces for file in piece.files]
    headers = {**headers, "Attachments": ", ".join(file.name for file in files if file.name)}
    lines = {name: f"{name}: {value}" for name, value in headers.items() if value}
    source = "\n".join(lines.pop(name) for name in ("From", "Date", "Subject") if name in lines)
    body = [part for piece in pieces for part in parts_of(piece.content)]
    content = thread_of(source, [*lines.values(), *body])
    return Reading(content, mime=mime, files=files, warnings=[text for piece in pieces for text in piece.warnings])


def html_body(html: str, name: str, limits: Limits) -> Reading:
    from proctor.ingest.readers.markup import read_html  # its libraries load with the first page

    return read_html(html, name, limits)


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
    return Reading(reading.content, files=reading.files, warnings=[*body.warnings, *reading.warnings])


def _decoded(data: bytes, charset: str | None, file: Attachment) -> Decoded:
    if charset and not file.encoding:
        with suppress(LookupError, UnicodeError):  # mailers do declare the wrong one
            return Decoded(clean_text(data.decode(charset)))
    return decode(data, file.name, file.encoding)
