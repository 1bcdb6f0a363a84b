"""What must be quoted together. A short answer says nothing without its question, and a clause little on its own."""

from collections.abc import Iterable

from proctor.storage.records import Passage

_WHOLE = 3  # passages; a longer message is quoted in parts
_WHOLE_PICTURE = 5  # half of a chart or receipt can mislead, but a long screenshot has many more
_SHORT, _BRIEF = 32, 240  # characters


class Exchanges:
    """Knows which of these passages follow one another."""

    def __init__(self, passages: Iterable[Passage]) -> None:
        self._spoken: dict[tuple[int, int, int], Passage] = {}
        self._last: dict[tuple[int, int], int] = {}
        self._shown: dict[int | None, list[Passage]] = {}
        for passage in passages:
            if passage.kind == "dialogue":
                turn = passage.session, passage.position or 0
                self._spoken[*turn, passage.ordinal] = passage
                self._last[turn] = max(passage.ordinal, self._last.get(turn, 0))
            elif passage.kind in ("image", "chart"):
                self._shown.setdefault(passage.picture, []).append(passage)

    def of(self, passage: Passage) -> list[Passage]:
        """It, the rest of its message or picture, what it replies to, and the short answer that it got."""
        if passage.kind != "dialogue":
            own = self._shown.get(passage.picture, [])
            return list(dict.fromkeys([passage, *(own if len(own) <= _WHOLE_PICTURE else ())]))
        message = self.message(passage)
        message = message if len(message) <= _WHOLE else [passage]
        before, after = self.before(message[0]), self.after(message[-1])
        prompt = [before] if before and (_answers(message[0], before) or _reacts(message[0], before)) else []
        answer = [after] if after and _answers(after, message[-1]) else []
        return list(dict.fromkeys([passage, *message, *prompt, *answer]))

    def message(self, passage: Passage) -> list[Passage]:
        """As much of its message as is known to run on from it, in order."""
        run = [passage]
        while is_same_message(passage, before := self.before(run[0])) and before:
            run.insert(0, before)
        while is_same_message(passage, after := self.after(run[-1])) and after:
            run.append(after)
        return run

    def reply_to(self, passage: Passage) -> Passage | None:
        """The opening of the assistant's reply to a user's message."""
        after = self.after(self.message(passage)[-1]) if "user" in passage.tags else None
        return after if after and "assistant" in after.tags else None

    def stands_alone(self, passage: Passage) -> bool:
        """Whether it means the same wherever it is said, as "Yes." does not."""
        before = self.before(passage)
        return "user" in passage.tags and not (before and _answers(passage, before))

    def before(self, passage: Passage) -> Passage | None:
        if passage.kind != "dialogue":
            return None
        session, position = passage.session, passage.position or 0
        if passage.ordinal:
            return self._spoken.get((session, position, passage.ordinal - 1))
        return self._spoken.get((session, position - 1, self._last.get((session, position - 1), 0)))

    def after(self, passage: Passage) -> Passage | None:
        if passage.kind != "dialogue":
            return None
        session, position = passage.session, passage.position or 0
        return self._spoken.get((session, position, passage.ordinal + 1)) or self._spoken.get(
            (session, position + 1, 0)
        )


def is_same_message(one: Passage, other: Passage | None) -> bool:
    if other is None or not one.kind == other.kind == "dialogue":
        return False
    return (one.turn, one.speaker, role_of(one)) == (other.turn, other.speaker, role_of(other))


def role_of(passage: Passage) -> str | None:
    return next((role for role in ("user", "assistant", "tool") if role in passage.tags), None)


def asks(passage: Passage) -> bool:
    return any(mark in passage.text for mark in "?？؟")


def _answers(reply: Passage, asking: Passage) -> bool:
    """Anything short that follows a question does, and so does a user's short reply to the assistant."""
    if len(reply.words) > _SHORT or reply.speaker == asking.speaker:
        return False
    return asks(asking) or ("assistant" in asking.tags and reply.turn == asking.turn)


def _reacts(reply: Passage, prompt: Passage) -> bool:
    """A sentence or two, such as "Rest it for a few days", leaves its subject to the prompt."""
    is_reply = reply.turn == prompt.turn and "assistant" in reply.tags and "user" in prompt.tags
    return is_reply and len(reply.words) <= _BRIEF
