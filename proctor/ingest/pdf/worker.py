"""The child process: answers requests on its standard input until that closes."""

import faulthandler
import os
import pickle
import sys

from proctor.errors import InputError
from proctor.ingest.pdf.engine import Engine
from proctor.ingest.pdf.process import READY, Outcome

_GRACE_SECONDS = 5


def serve() -> None:
    # Replies get a private copy of the pipe, so that nothing a library prints can land among them.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, sys.stdout.fileno())
    os.dup2(nowhere, sys.stderr.fileno())
    replies.write(READY)
    replies.flush()

    engine = Engine()
    while True:
        try:
            method, arguments, timeout = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        # If the parent dies during a hang, nobody is left to kill this process. This timer works without the GIL.
        faulthandler.dump_traceback_later(timeout + _GRACE_SECONDS, exit=True)
        reply = _answer(engine, method, arguments)
        faulthandler.cancel_dump_traceback_later()
        pickle.dump(reply, replies)
        replies.flush()


def _answer(engine: Engine, method: str, arguments: tuple[object, ...]) -> tuple[Outcome, object]:
    try:
        return Outcome.DONE, getattr(engine, method)(*arguments)
    except InputError as error:
        return Outcome.REFUSED, str(error)
    except Exception as error:  # noqa: BLE001 - the parent raises it
        return Outcome.FAILED, f"{type(error).__name__}: {error}"
