"""A memory with a scripted manager, and ways to look inside it."""

import re

from tests.fakes import ScriptedChat


class Scripted:
    def __init__(self, open_memory, **options):
        self.replies = []
        self.manager = ScriptedChat(self._reply)
        self.memory = open_memory(manager=self.manager, **options)

    def tell(self, turn, at, said, *lines):
        """One turn in a session of its own, to which the manager replies with these lines."""
        self.memory.add(said, user="ana", session=turn, at=at, id=turn)
        assert self.flush(reply(*lines)) == []

    def flush(self, *replies):
        self.replies = list(replies)
        failed = self.memory.flush()
        assert self.replies == []
        return failed

    def _reply(self, messages):
        reply = self.replies.pop(0)
        return reply(messages) if callable(reply) else reply


def reply(*lines):
    """In a line, <words> stands for the label of what has them in the prompt: <K:words> for an entry's, and so on."""

    def write(messages):
        def label(match):
            labelled = re.findall(rf"^({match[1] or ''}\d+) (.*)", messages[-1].text, re.MULTILINE)
            return [name for name, text in labelled if match[2] in text][-1]

        return "\n".join([*(re.sub(r"<(?:([KD]):)?(.*?)>", label, line) for line in lines), "END"])

    return write


def entries(memory, user="ana"):
    store = memory.engine.store
    return store.entries.of_user(store.passages.owner(user).key)


def filed(memory):
    return [(entry.dated_text, [source.id for source in entry.sources]) for entry in entries(memory)]


def digest(memory, user="ana"):
    store = memory.engine.store
    lines = store.digests.with_sources(store.passages.owner(user).key)
    return [(line.passage.text, list(line.turns.values())) for line in lines if not line.struck]
