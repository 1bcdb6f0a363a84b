"""Filling the budget with whole messages, the best first."""

import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import lru_cache

from proctor.costs.tokens import count_tokens
from proctor.results import Evidence
from proctor.retrieval.exchanges import Exchanges, asks, is_same_message
from proctor.retrieval.quotes import MOST_DAYS, Quote, Quoter, day_of, order_said, source_of
from proctor.retrieval.ranking import Ranked
from proctor.retrieval.recipes import Enclosures, Recipe
from proctor.storage.provenance import Provenance
from proctor.storage.records import PINNED, Passage

_OPENING = "Today is {today}. These quotes are in the order said, and later words outrank earlier ones."
_MORE = "(Memory holds more than is quoted here.)"
_FIGURE = re.compile(r"\d+")
_LEAST_FOR_FRAME = 150  # tokens; a smaller budget is all spent on quotes
_LINE, _HEADING, _DATE, _FILES, _SLACK = 2, 16, 12, 14, 8  # tokens, about
_LEADERS = 2  # the best passages go first, whatever they cost, and bring their replies
_OVERHEAD = 60  # characters' worth; the rest go by their chance for their length
_MISSES_BEFORE_FULL = 8

tokens_of = lru_cache(maxsize=4_096)(count_tokens)


@dataclass(frozen=True)
class Packed:
    text: str
    tokens: int
    quotes: list[Quote]
    evidence: list[Evidence]
    recipe: Recipe
    left_out: list[Ranked]


@dataclass(frozen=True)
class Packer:
    today: date
    budget: int
    ranked: Sequence[Ranked] = ()  # all that may be sent, best first
    profile: Sequence[Passage] = ()  # pins, which are always sent, and the digest
    first: Sequence[Ranked] = ()  # what goes ahead of the ranking
    provenance: Provenance = field(default_factory=Provenance)
    companions: Mapping[int, Sequence[Passage]] = field(default_factory=dict)  # what must go with a passage, by its key
    exchanges: Exchanges = field(default_factory=lambda: Exchanges(()))
    withheld: Sequence[Passage] = ()  # never sent, but the gap that one leaves in a message is marked
    weight: float = 1.0  # the score of the best evidence
    says_if_more: bool = False

    def pack(self, leading: Sequence[Ranked] = (), enclosures: Enclosures | None = None) -> Packed:
        """`leading` goes ahead of everything but the profile."""
        enclosures = enclosures or Enclosures()
        quoter = Quoter(self.provenance, [key for key, _ in enclosures.pictures])
        is_framed = self.budget >= _LEAST_FOR_FRAME
        opening = [_OPENING.format(today=day_of(self.today)), *(one.layout for one in enclosures.remarks)]
        frame = tokens_of(" ".join([*opening, _MORE if self.says_if_more else ""])) if is_framed else 0
        room = self.budget - frame
        while True:  # marks are added, and pieces can count differently once joined
            groups = list(self._groups(leading, room))
            packed = self._laid_out(groups, quoter, " ".join(opening) if is_framed else "", enclosures)
            if packed.tokens <= self.budget or all(PINNED in quote.passage.tags for quote in packed.quotes):
                return packed
            room -= packed.tokens - self.budget + _SLACK

    def _groups(self, leading: Sequence[Ranked], room: int) -> Iterator[list[Quote]]:
        """Those that fit, each of which stands or falls as one."""
        scores = {item.passage.key: item.score for item in (*self.ranked, *self.first, *leading)}
        top = max(scores.values(), default=0.0) or 1.0
        scores |= {item.passage.key: top for item in self.ranked if item.named}
        latest, repeats = self._repeats()
        chosen, begun, misses = set[int](), set[Hashable](), 0

        def cost(group: Sequence[Passage]) -> int:
            headings = {source_of(one): _HEADING + tokens_of(one.name or "") for one in group}
            lines = sum(tokens_of(one.text) + _LINE + one.text.count("\n") for one in group)
            lines += _DATE * sum(min(len(repeats[one.key]) + 1, MOST_DAYS) for one in group if one.key in repeats)
            lines += _FILES * len({one.turn for one in group if one.speaker and one.turn in self.provenance.file_names})
            return lines + sum(tokens for source, tokens in headings.items() if source not in begun)

        for passage in (*self.profile, *(latest.get(one.key, one) for one in self._in_turn(leading))):
            if passage.key in chosen:
                continue
            companions = self.companions.get(passage.key, ())
            whole = [one for one in dict.fromkeys((*companions, *self.exchanges.of(passage))) if one.key not in chosen]
            is_long = (not companions and len(self.exchanges.message(passage)) > 1) or passage.picture
            group = [passage] if is_long and cost(whole) > room else whole
            if (spent := cost(group)) <= room or PINNED in passage.tags:
                chosen |= {one.key for one in group}
                begun |= set(map(source_of, group))
                room -= spent
                share = self.weight * scores.get(passage.key, top) / top
                yield [self._quote(one, share, repeats.get(one.key, ())) for one in group]
            elif (misses := misses + 1) == _MISSES_BEFORE_FULL:
                return

    def _in_turn(self, leading: Sequence[Ranked]) -> Iterator[Passage]:
        yield from (item.passage for item in (*leading, *self.first))
        yield from (item.passage for item in self.ranked if item.named)
        allowed = {item.passage for item in self.ranked}
        for item in self.ranked[:_LEADERS]:
            yield item.passage
            if (reply := self.exchanges.reply_to(item.passage)) and reply in allowed:
                yield reply
        by_worth = sorted(self.ranked, key=lambda item: -item.score / (len(item.passage.text) + _OVERHEAD))
        yield from (item.passage for item in by_worth)

    def _repeats(self) -> tuple[dict[int, Passage], dict[int, tuple[Passage, ...]]]:
        """What was said again word for word is quoted where it was said last. By key: that passage, and the others."""
        alike: dict[Hashable, list[Passage]] = {}
        for passage in (item.passage for item in self.ranked):
            if (words := self._identity(passage)) is not None:
                alike.setdefault((passage.owner, words), []).append(passage)
        runs = [sorted(run, key=order_said) for run in alike.values() if len({one.turn for one in run}) == len(run) > 1]
        return {one.key: run[-1] for run in runs for one in run}, {run[-1].key: tuple(run[:-1]) for run in runs}

    def _identity(self, passage: Passage) -> Hashable:
        """None for what may mean something else each time: a bare answer, a picture, or the words sent with a file."""
        if passage.kind == "page":
            return passage.name, passage.page, passage.text
        if passage.kind != "dialogue" or self.provenance.file_names.get(passage.turn):
            return None
        if self.exchanges.stands_alone(passage):
            reply = self.exchanges.reply_to(passage)
            figures = set(_FIGURE.findall(reply.words)) - set(_FIGURE.findall(passage.words)) if reply else None
            return (passage.text, reply.text) if reply and (figures or asks(passage)) else passage.text  # same answer
        before = self.exchanges.before(passage)
        return (before.text, passage.text) if before and "assistant" in passage.tags else None

    def _quote(self, passage: Passage, score: float, repeats: tuple[Passage, ...]) -> Quote:
        around = self.exchanges.before(passage), self.exchanges.after(passage), *self.withheld
        steps = {one.ordinal - passage.ordinal for one in around if one and is_same_message(passage, one)}
        return Quote(passage, score, repeats, starts_late=-1 in steps, stops_early=1 in steps)

    def _laid_out(self, groups: list[list[Quote]], quoter: Quoter, opening: str, enclosures: Enclosures) -> Packed:
        quotes = [quote for group in groups for quote in group]
        # The evidence is best first, and the profile, which goes with every message, comes last.
        quotes.sort(key=lambda quote: (quote.passage in self.profile, -quote.score))
        sent = {one.key for quote in quotes for one in (quote.passage, *quote.repeats)}
        left_out = [item for item in (*self.first, *self.ranked) if item.passage.key not in sent]
        body, evidence = quoter.lay_out(quotes)
        has_quotes = len(quotes) > sum(one.key in sent for one in self.profile)
        lines = [opening] if has_quotes or enclosures.remarks else []
        lines += [body, _MORE if opening and has_quotes and left_out and self.says_if_more else ""]
        layout, remarked = "\n".join(filter(None, lines)), (one.about for one in enclosures.remarks if one.about)
        text = quoter.fill(layout, {one.key: one for one in (*remarked, *(quote.passage for quote in quotes))})
        recipe = Recipe(
            layout=layout,
            passages=[(quote.passage.key, quote.passage.picture) for quote in quotes],
            pictures=list(enclosures.pictures),
            side=enclosures.side,
            note=[passage.key for passage in enclosures.note],
        )
        return Packed(text, count_tokens(text), quotes, evidence, recipe, left_out)
