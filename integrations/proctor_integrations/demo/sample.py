"""A few weeks of a baker's conversations with her assistant."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from proctor.errors import StoreError
from proctor_graphs.memory import Memory
from proctor_integrations.demo import drawings

USER = "demo"


@dataclass(frozen=True)
class _Turn:
    id: str
    day: str
    said: str
    reply: str
    files: Mapping[str, Callable[[], bytes]] = field(default_factory=dict)


_TURNS = (
    _Turn("opening", "2025-03-03", "My bakery opens at 7 am on weekdays.", "Noted: 7 am on weekdays."),
    _Turn("dog", "2025-03-03", "My dog is called Biscuit, and he is a beagle.", "A fitting name for a baker's dog."),
    _Turn("lease", "2025-03-10", "Here is the lease for the shop.", "I have it.", {"lease.pdf": drawings.lease_pdf}),
    _Turn("boat", "2025-04-12", "My niece Rita drew this boat for me.", "Lovely!", {"boat.png": drawings.boat_picture}),
    _Turn("sales", "2025-05-02", "This chart shows our sales so far.", "Thanks.", {"sales.png": drawings.sales_chart}),
    _Turn("earlier", "2025-05-20", "We changed our hours: the bakery now opens at 6 am on weekdays.", "6 am it is."),
)


def remember(memory: Memory, folder: Path) -> None:
    """Add the sample, leaving its files in `folder` to be looked at."""
    for turn in _TURNS:
        files = [_save(folder / name, draw()) for name, draw in turn.files.items()]
        memory.add([("user", turn.said), ("assistant", turn.reply)], files, user=USER, at=turn.day, id=turn.id)


def _save(path: Path, data: bytes) -> Path:
    try:
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(data)
    except OSError as error:
        raise StoreError(f"{path} cannot be written ({error.strerror}). Choose another folder with --path.") from error
    return path
