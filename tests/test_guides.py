"""The examples of the guides that begin with an open memory, run as they are written."""

import re
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[1] / "docs"


@pytest.mark.parametrize(
    ("page", "shown", "absent"),
    [
        ("sharing.md", ["firm | User: Everyone has 27 days", "ana | User: I have booked"], []),
        ("storage.md", ["1 [('ana', 'chat')]", "Assistant: Welcome home!"], ["4821"]),
        ("filters.md", ["Monday", "2025-06-10", "4821"], ["Friday"]),
        (
            "review.md",
            ["22 The rent is 900", "To forget: ['User: The door", "Left: [('User: Here is my lease.', ())]"],
            [],
        ),
        ("tables.md", ["[(2, 1300)]"], []),
        ("importing.md", ["2 of 2 turns are new"], []),
    ],
)
def test_a_guides_examples(memory, capsys, page, shown, absent):
    examples = re.findall(r"^```python\n(.*?)^```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)
    exec("\n".join(examples), {"memory": memory})
    printed = capsys.readouterr().out
    assert [text for text in (*shown, *absent) if text in printed] == shown
