"""JSON that knows where it came from, so that every complaint names the file and the place."""

import json
import logging
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, NoReturn

from dateutil import parser as dates

from proctor.errors import InputError
from proctor.text.decoding import decode
from proctor_benchmarks.cases import Turn

logger = logging.getLogger(__name__)

WRITTEN = Path(__file__).with_name("written")  # the model-written sets, which ship with the package
START = datetime(2025, 1, 6, 9)  # of a history that has no dates of its own

_REQUIRED: Any = object()
_WEEKDAY = re.compile(r"\([^\W\d]+\.?\)")
_CJK_DATE = re.compile(r"(\d{4})年\s*(\d{1,2})月\s*(\d{1,2})日")


@dataclass(frozen=True)
class Node:
    value: Any
    file: Path
    path: str = "$"

    def fail(self, problem: str) -> NoReturn:
        raise InputError(f"{self.file}, at {self.path}: {problem}.")

    def warn(self, problem: str) -> None:
        logger.warning("%s, at %s: %s.", self.file, self.path, problem)

    def keys(self) -> list[str]:
        return list(self._expect(dict, "an object"))

    def get(self, key: str, default: Any = _REQUIRED) -> "Node":
        """A member of an object. Null counts as absent."""
        value = self._expect(dict, "an object").get(key)
        if value is None and default is _REQUIRED:
            self.fail(f'"{key}" is missing')
        step = f".{key}" if key.isidentifier() else f'["{key}"]'
        return Node(default if value is None else value, self.file, self.path + step)

    __getitem__ = get

    def __iter__(self) -> Iterator["Node"]:
        for place, value in enumerate(self._expect(list, "a list")):
            yield Node(value, self.file, f"{self.path}[{place}]")

    def one_or_many(self) -> list["Node"]:
        return list(self) if isinstance(self.value, list) else [self]

    def text(self) -> str:
        """A string. Ids and answers are sometimes written as numbers."""
        return str(self._expect((str, int, float), "text"))

    def filled_text(self) -> str:
        return self.text() if self.text().strip() else self.fail("it is empty")

    def texts(self) -> list[str]:
        return [item.text() for item in self.one_or_many()]

    def whole_number(self) -> int:
        return int(self.text()) if self.text().strip().isdecimal() else self._unexpected("a whole number")

    def moment(self) -> datetime:
        """A date in any usual spelling. "05/08/2023" is the 8th of May."""
        spelt = _CJK_DATE.sub(r"\1-\2-\3 ", _WEEKDAY.sub(" ", self.text()))
        try:
            # The parser fills gaps from a default, so a date that moves with the default is incomplete.
            first, second = (dates.parse(spelt, default=datetime(2000 + gap, gap, gap)) for gap in (1, 3))
        except (ValueError, OverflowError):
            self._unexpected("a date")
        return first if first == second else self._unexpected("a date with its day, month and year")

    def _expect(self, kind: type | tuple[type, ...], wanted: str) -> Any:
        return self.value if isinstance(self.value, kind) else self._unexpected(wanted)

    def _unexpected(self, wanted: str) -> NoReturn:
        self.fail(f"expected {wanted}, found {json.dumps(self.value, ensure_ascii=False, default=str)[:60]}")


def read_text(file: Path) -> str:
    try:
        return decode(data, str(file)).text if (data := file.read_bytes()) else ""
    except OSError as error:
        raise InputError(f"{file} could not be read: {error.strerror}.") from error


def read_json(file: Path) -> Node:
    return parse_json(read_text(file), file)


def parse_json(text: str, file: Path) -> Node:
    try:
        return Node(json.loads(text), file)
    except json.JSONDecodeError as error:
        raise InputError(f"{file}, at line {error.lineno}, column {error.colno}: not JSON ({error.msg}).") from error


def locate(data: Path, *patterns: str) -> list[Path]:
    """`data` itself if it is a file, else the files in it that fit the first pattern that any fits."""
    if data.is_file():
        return [data]
    if not data.is_dir():
        raise InputError(f"{data} does not exist. Give the data set's folder or file.")
    for pattern in patterns:
        if found := sorted(path for path in data.glob(pattern) if not path.name.startswith(".")):
            return found
    raise InputError(f"{data} holds none of {', '.join(patterns)}. Give the data set's folder or file.")


def locate_one(data: Path, *patterns: str) -> Path:
    first, *others = locate(data, *patterns)
    if others:
        raise InputError(f"{data} holds both {first.name} and {others[0].name}. Give the one file to use.")
    return first


def read_written(data: Path, name: str) -> Node:
    """A model-written file. One of the same name in the data folder takes its place."""
    return read_json(data / name if (data / name).is_file() else WRITTEN / Path(name).name)


def distinct(turns: Iterable[Turn], place: Node) -> tuple[Turn, ...]:
    """A repeated id would replace a turn in one system and not in another."""
    by_id: dict[str, Turn] = {}
    for turn in turns:
        if by_id.setdefault(turn.id, turn) is not turn:
            place.fail(f'two turns have the id "{turn.id}"')
    return tuple(by_id.values())


def known_turns(ids: Iterable[str], turns: Iterable[Turn], place: Node) -> tuple[str, ...]:
    """The labelled ids, less any that name no turn."""
    labelled, known = dict.fromkeys(filter(None, map(str.strip, ids))), {turn.id for turn in turns}
    if unknown := [name for name in labelled if name not in known]:
        place.warn(f"there is no turn {', '.join(unknown)}, so that label is left out")
    return tuple(name for name in labelled if name in known)
