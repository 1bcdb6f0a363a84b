"""Parts the body of a mail into what its sender wrote and the earlier mails that it quotes."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import dropwhile
from operator import not_

from proctor.ingest.readers.protocol import Part, Section, joined
from proctor.text.tables import Table, split_tables

_QUOTE_MARKS = re.compile(r"(?:>[ \t]?)*")
_FIELD = re.compile(r"\*{0,2}[^\W\d_][^\s:：]{0,14}(?: \w+)? ?[:：]\*{0,2}\s?(\S.*)")  # "From: …", in any language
_DATED = re.compile(r"\b(?:19|20)\d\d(?!\d)|\d\d?[/.-]\d\d?[/.-]\d\d")
_DIVIDER = re.compile(r"\s*(?:[-_]{2,}(?:[^-_]{1,40}[-_]{2,})?)?\s*")  # "-----Original Message-----", or nothing
_LONGEST_SOURCE = 300


@dataclass
class _Mail:
    """`source` says who wrote it and when. `depth` is the number of quote marks before its lines."""

    source: str
    depth: int
    lines: list[Part] = field(default_factory=list)


def thread_of(source: str, body: Iterable[Part]) -> list[Part]:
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
        elif (
            depth > mail.depth and (start := _attribution(mail.lines)) is not None and _is_whole(lines, at, mail.depth)
        ):
            earlier = _Mail(" ".join(map(str, mail.lines[start:])).strip(), mail.depth + 1)
            del mail.lines[start:]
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
    is_addressed = any("@" in text for text in fields[:1]) or any(text.startswith("From") for text in fields[:1])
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
