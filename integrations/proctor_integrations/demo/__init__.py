"""The sample behind `proctor demo`: a few weeks of a baker's conversations, and questions about them."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from proctor.costs.usage import Usage
from proctor.errors import StoreError
from proctor.results import Answer, Recall
from proctor.routing.policy import Mode, Policy
from proctor_graphs.memory import Memory

USER = "demo"
TEXT_QUESTIONS = (
    "What time does my bakery open?",
    "What breed is my dog?",
    "What is the monthly rent in the lease?",
    "How many loaves were sold in March?",
)
VISUAL_QUESTIONS = (
    "What colour is the hull of the boat that Rita drew?",
    "What colour are the bars in the sales chart?",
)
QUESTION_TO_ANSWER = "What is the monthly rent in the lease?"

_FILES = Path(__file__).with_name("files")
_TURNS = (  # an id, a day, what she said, the reply, and any files
    ("opening", "2025-03-03", "My bakery opens at 7 am on weekdays.", "Noted: 7 am on weekdays."),
    ("dog", "2025-03-03", "My dog is called Biscuit, and he is a beagle.", "A fitting name for a baker's dog."),
    ("lease", "2025-03-10", "Here is the lease for the shop.", "I have it.", "lease.pdf"),
    ("boat", "2025-04-12", "My niece Rita drew this boat for me.", "Lovely!", "boat.png"),
    ("sales", "2025-05-02", "This chart shows our sales so far.", "Thanks.", "sales.png"),
    ("earlier", "2025-05-20", "We changed our hours: the bakery now opens at 6 am on weekdays.", "6 am it is."),
)


@dataclass(frozen=True)
class Comparison:
    question: str
    cascade: Recall
    always: Recall


@dataclass(frozen=True)
class Tour:
    comparisons: list[Comparison]
    cascade: Usage
    always: Usage
    saving: float  # the share of tokens that the cascade did without
    question: str
    answer: Answer


def remember(memory: Memory, folder: Path) -> None:
    """Add the sample, leaving its files in `folder` to be looked at."""
    try:
        folder.mkdir(exist_ok=True)
        for file in _FILES.iterdir():
            shutil.copyfile(file, folder / file.name)
    except OSError as error:
        raise StoreError(f"{folder} cannot be written ({error.strerror}). Choose another with --path.") from error
    for id, day, said, reply, *files in _TURNS:
        memory.add([("user", said), ("assistant", reply)], [folder / file for file in files], user=USER, at=day, id=id)


def take_tour(memory: Memory) -> Tour:
    """Ask each question under the cascade, and again with pictures always attached."""

    def recall(question: str, mode: Mode) -> Recall:
        return memory.recall(question, user=USER, policy=Policy(mode=mode), tags={"mode": mode})

    comparisons = [
        Comparison(question, recall(question, "cascade"), recall(question, "always"))
        for question in (*TEXT_QUESTIONS, *VISUAL_QUESTIONS)
    ]
    cascade = sum((comparison.cascade.usage for comparison in comparisons), Usage())
    always = sum((comparison.always.usage for comparison in comparisons), Usage())
    answer = memory.ask(QUESTION_TO_ANSWER, user=USER)
    return Tour(comparisons, cascade, always, 1 - cascade.tokens / always.tokens, QUESTION_TO_ANSWER, answer)
