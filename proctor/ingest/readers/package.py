"""The ZIP archive of XML parts that an Office or OpenDocument file is, and the comments in it."""

import io
import posixpath
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from proctor.errors import InputError
from proctor.ingest.files import ZIP, Attachment
from proctor.ingest.limits import Limits

CURE = "Open it in its own program, save it again or as a PDF, and add that."
_LARGEST_XML = 64 * 2**20  # the converter refuses about this much too, but only after seconds of work
_DAMAGE = (zipfile.BadZipFile, zlib.error, ElementTree.ParseError, EOFError, RuntimeError, LookupError, ValueError)


class Package:
    """A file in an older format, which is no archive, is a package with no parts."""

    def __init__(self, file: Attachment, limits: Limits) -> None:
        self._zip = zipfile.ZipFile(io.BytesIO(file.data)) if file.data.startswith(ZIP) else None
        self._data = file.data
        entries = self._zip.infolist() if self._zip else []
        if (size := sum(entry.file_size for entry in entries)) > limits.max_expanded_bytes:
            raise InputError(
                f"{file.name} expands to {size:,} bytes, over the limit of {limits.max_expanded_bytes:,}. "
                "Split it, or raise Limits.max_expanded_bytes."
            )
        if large := [entry for entry in entries if entry.filename.endswith(".xml") and entry.file_size > _LARGEST_XML]:
            raise InputError(
                f"{file.name} has a part that expands to {large[0].file_size:,} bytes, over the limit of "
                f"{_LARGEST_XML:,} for one sheet or text. Split it, or save a sheet as CSV."
            )
        self.names = dict.fromkeys(entry.filename for entry in entries)

    def read(self, part: str) -> bytes:
        if self._zip is None or part not in self.names:
            return b""
        with self._zip.open(part) as stream:  # bounded, since an entry may hold more than it declares
            return stream.read(self._zip.getinfo(part).file_size)

    def xml(self, part: str) -> Element:
        return ElementTree.fromstring(self.read(part) or b"<missing/>")

    @property
    def main(self) -> str:
        """The part that lists an Office file's text, slides or sheets."""
        return next(iter(self.related("", "officeDocument").values()), "")

    def related(self, part: str, *kinds: str) -> dict[str, str]:
        """The parts of these kinds that a part links to, by the links' ids. Links that leave the file are ignored."""
        folder = posixpath.join("/", posixpath.dirname(part))
        targets = {
            link.get("Id", ""): posixpath.normpath(posixpath.join(folder, link.get("Target", ""))).lstrip("/")
            for link in self.xml(links_of(part))
            if link.get("Type", "").rpartition("/")[2] in kinds
        }
        return {link: target for link, target in targets.items() if target in self.names}

    def with_parts(self, parts: Mapping[str, bytes]) -> bytes:
        """A copy of the file in which these parts are added or replaced."""
        if not parts:
            return self._data
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as copy:
            for name in {**self.names, **parts}:
                copy.writestr(name, parts.get(name) or self.read(name))
        return buffer.getvalue()

    def word_comments(self) -> list[str]:
        found = self._linked(self.main, "comments", "comment")
        return [_comment(attribute(comment, "author"), " ".join(paragraphs(comment))) for comment in found]

    def slide_comments(self, slide: str) -> list[str]:
        people = self._linked(self.main, "commentAuthors", "*") + self._linked(self.main, "authors", "*")
        names = {person.get("id"): person.get("name") for person in people}
        return [
            _comment(names.get(comment.get("authorId")), comment.findtext("{*}text") or _body(comment))
            for thread in self._linked(slide, "comments", "cm")
            for comment in [thread, *thread.iterfind(".//{*}reply")]
        ]

    def sheet_comments(self, sheet: str) -> list[str]:
        """Excel also writes each thread as a note, for its older versions. The thread is the one to keep."""
        names = {person.get("id"): person.get("displayName") for person in self._linked(self.main, "person", "*")}
        threads = self._linked(sheet, "threadedComment", "threadedComment")
        authors = {str(place): author.text for place, author in enumerate(self._linked(sheet, "comments", "author"))}
        threaded = {comment.get("ref") for comment in threads}
        notes = [note for note in self._linked(sheet, "comments", "comment") if note.get("ref") not in threaded]
        comments = []
        for comment in notes + threads:
            author = names.get(comment.get("personId")) or authors.get(comment.get("authorId", ""))
            comments.append(_comment(author, "".join(comment.itertext()), comment.get("ref")))
        return comments

    def _linked(self, part: str, kind: str, tag: str) -> list[Element]:
        roots = map(self.xml, self.related(part, kind).values())
        return [element for root in roots for element in root.iterfind(f".//{{*}}{tag}")]


@contextmanager
def opened(file: Attachment, limits: Limits) -> Iterator[Package]:
    """Turns any damage that is met while the package is read into an error that names the file."""
    try:
        yield Package(file, limits)
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(f"{file.name} could not be read and may be damaged ({error}). {CURE}") from error


def links_of(part: str) -> str:
    folder, name = posixpath.split(part)
    return posixpath.join(folder, "_rels", f"{name}.rels")


def attribute(element: Element, name: str) -> str:
    """The value of an attribute in any namespace. One that has a namespace comes before one that has none."""
    prefixed = (value for key, value in element.attrib.items() if key.endswith(f"}}{name}"))
    return next(prefixed, element.get(name, ""))


def paragraphs(element: Element) -> list[str]:
    """The text of each paragraph of Word or drawing markup under an element."""
    texts = ("".join(run.text or " " for run in _runs(paragraph)) for paragraph in element.iterfind(".//{*}p"))
    return [text.strip() for text in texts if text.strip()]


def _runs(paragraph: Element) -> Iterator[Element]:
    return (child for child in paragraph.iter() if child.tag.endswith(("}t", "}tab", "}br")))


def take_open_comments(element: Element) -> list[str]:
    """Also empties them, since the converter would run their words into the sentences that they remark on."""
    comments = []
    for note in element.findall(".//{*}annotation"):
        text = " ".join("".join(line.itertext()) for line in note.iterfind(".//{*}p"))
        comments.append(_comment(note.findtext("{*}creator"), text))
        del note[:]
    return comments


def _body(comment: Element) -> str:
    return " ".join(text for body in comment.iterfind("{*}txBody") for text in paragraphs(body))


def _comment(author: str | None, text: str, cell: str | None = None) -> str:
    return f"Comment{f' on {cell}' if cell else ''}{f' by {author}' if author else ''}: {' '.join(text.split())}"
