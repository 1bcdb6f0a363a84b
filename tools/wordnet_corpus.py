"""Write the text that the shipped ColGlyph adapter was trained on: WordNet's sentences, dressed as chats.

usage: python tools/wordnet_corpus.py /usr/share/wordnet 60000 > corpus.txt
"""

import re
import sys
from collections import Counter
from collections.abc import Iterator
from datetime import date, timedelta
from itertools import accumulate
from pathlib import Path
from random import Random

_CHARACTERS = range(600, 830)
_LONGEST = 830
_EXAMPLE = re.compile(r'"([^"]+)"')
_PERSON = re.compile(r"^\d+ 18 n \w+ \w+ \w ([A-Z][a-z]{2,})_\w+ .* @i ", re.MULTILINE)


def sentences(wordnet: Path) -> Iterator[tuple[str, float]]:
    """Each definition and example with a weight, which favours examples and everyday words."""
    uses: Counter[str] = Counter()
    for line in (wordnet / "cntlist.rev").read_text().splitlines():
        uses[line.partition("%")[0]] += int(line.split()[-1])
    for part in ("noun", "verb", "adj", "adv"):
        for line in (wordnet / f"data.{part}").read_text().splitlines():
            if line[0].isdigit():
                head, _, gloss = line.partition(" | ")
                lemma = head.split()[4].partition("(")[0]
                weight = 1.0 if uses[lemma] else 0.4 if lemma.islower() and "_" not in lemma else 0.12
                yield f"{lemma.replace('_', ' ')}, {gloss.partition(';')[0].strip()}", weight
                yield from ((example, 3.0) for example in _EXAMPLE.findall(gloss))


def chat(lines: list[str], names: list[str], random: Random) -> str:
    speakers = ["User", "Assistant"] if random.random() < 0.3 else random.sample(names, 2)
    text, length = "", random.choice(_CHARACTERS)
    for line in lines:
        day = date(2015, 1, 1) + timedelta(random.randrange(5_000))
        opening = ""
        if not text or random.random() < 0.3:
            speakers.reverse()
            opening = f"{'| ' * bool(text)}{f'[{day}] ' * (random.random() < 0.1)}{speakers[0]}: "
        aside = random.choice([f" on {day.day} {day:%B %Y}", f", {random.choice(names)}", f" {day.toordinal() % 999}"])
        sentence = f"{opening}{line[0].upper()}{line[1:]}{aside * (random.random() < 0.1)}{random.choice('....!!?')} "
        if len(text) < length and len(text + sentence) <= _LONGEST:
            text += sentence
    return text.strip()


def main(wordnet: Path, count: int) -> None:
    random = Random(0)
    texts, weights = zip(*sentences(wordnet), strict=True)
    cumulative = list(accumulate(weights))
    names = sorted(set(_PERSON.findall((wordnet / "data.noun").read_text())))
    for _ in range(count):
        sys.stdout.write(chat(random.choices(texts, cum_weights=cumulative, k=28), names, random) + "\n\n\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
