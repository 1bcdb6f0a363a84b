"""Questions put to the sample, each under the cascade and again with pictures always attached."""

from dataclasses import dataclass

from proctor.costs.usage import Usage
from proctor.results import Answer, Recall
from proctor.routing.policy import Mode, Policy
from proctor_graphs.memory import Memory
from proctor_integrations.demo.sample import USER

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


def take_tour(memory: Memory) -> Tour:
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
