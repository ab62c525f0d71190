"""Ranks files, definitions or lines by the words that they share with a task."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping

from surefoot.agent.guide.data import is_kind, pattern
from surefoot.agent.guide.outline import defined_names
from surefoot.agent.guide.task import COMPOUND_NAME, literals_in, quotes_in, says

_WORD_PART = re.compile(r"[A-Z]?[a-z]{2,}|[A-Z]{2,}(?![a-z])|\d+(?:\.\d+)*")
_ENDING = re.compile(r"(.)\1?(ing|ed|e?s|e)$")


def by_relevance(query: str, texts: Mapping[str, str]) -> list[str]:
    """The keys whose text or name shares words with the query, best first. Rare words and defined names count most."""
    wanted, quotes = terms_of([query]), quotes_in(query)
    literals = literals_in(query)
    is_about_settings = says(query, "configures")
    shared = {key: wanted & terms_of([key, text]) for key, text in texts.items()}
    spread = Counter(term for terms in shared.values() for term in terms)

    def weight(terms: set[str]) -> float:
        return sum(math.log(1 + len(texts) / spread[term]) for term in terms & spread.keys())

    def score(key: str) -> float:
        named = weight(wanted & terms_of(defined_names(texts[key]))) + weight(wanted & terms_of([key])) / 2
        quoted = sum(len(quote.split()) for quote in quotes if quote in texts[key])
        quoted += 3 * sum(literal in texts[key] for literal in literals)
        suits = 2 if is_about_settings and is_kind(key, "configuration") else 1 / 3 if is_kind(key, "prose") else 1
        return (weight(shared[key]) + named + 2 * quoted) * suits

    return sorted((key for key in texts if shared[key]), key=score, reverse=True)


def terms_of(texts: Iterable[str]) -> set[str]:
    """Word stems, cut short enough that "logs" meets "logging", and compound names whole."""
    text = " ".join(texts)
    parts = {part.lower() for part in set(_WORD_PART.findall(text))}
    stems = {_ENDING.sub(r"\1", part)[:6] for part in parts if not pattern("filler").fullmatch(part)}
    return stems | set(COMPOUND_NAME.findall(text))
