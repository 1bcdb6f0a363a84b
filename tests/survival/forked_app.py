"""A web app as people write one: the memory is opened, and used, when the module is imported."""

import os
from urllib.parse import parse_qs

from proctor import Policy
from proctor_benchmarks.faults.stand_ins import open_instant, small_image

memory = open_instant(os.environ["MEMORY_FOLDER"], background=True)
memory.add("The first word is walnut.", [small_image(0)], user="ana", id="walnut")
memory.recall("walnut", user="ana")


def app(environ, start_response):
    [word] = parse_qs(environ["QUERY_STRING"])["word"]
    memory.add(f"The next word is {word}.", user="ana", id=word)
    found = memory.recall(word, user="ana", policy=Policy(fill_budget=True))
    start_response("200 OK", [("Content-Type", "text/plain")])
    return [f"{os.getpid()} {found.evidence[0].turn}".encode()]
