"""Which of several strings a model is likeliest to say, read from its next-token probabilities."""

import heapq
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ...core.judge import SAME

# With less than this on all choices together, the model did not take the question.
MIN_MASS = 0.05
NEGLIGIBLE = 0.002
MAX_PASSES = 40
# A small model hides in a tie. Pairs are asked in both orders, which finds the close calls anyway.
WEIGHTS = {SAME: 0.1}
DECORATION = b" \n\t*_\"'`"  # what models put before an answer, as in response_b


class NextToken(NamedTuple):
    id: int
    text: bytes
    probability: float


def likeliest(
    choices: Sequence[str], next_tokens: Callable[[tuple[int, ...]], Sequence[NextToken]]
) -> str | None:
    """The choice with the most probability over all its spellings; a tie takes the earlier one.

    One pass is enough for choices that are one token. Longer ones, such as -1 and -2, are followed
    likeliest first, until nothing that is still open could change the result.
    """
    case_matters = len({choice.lower() for choice in choices}) < len(choices)

    def plain(text: bytes) -> bytes:
        return (text if case_matters else text.lower()).lstrip(DECORATION)

    spellings = [plain(choice.encode()) for choice in choices]
    mass = weighed = [0.0] * len(choices)
    open_paths: list[tuple[float, tuple[int, ...], bytes]] = [(-1.0, (), b"")]
    for _ in range(MAX_PASSES):
        negated, path, said = heapq.heappop(open_paths)
        for token in next_tokens(path):
            probability, text = -negated * token.probability, plain(said + token.text)
            if token.text and any(s != text and s.startswith(text) for s in spellings):
                if probability > NEGLIGIBLE:
                    heapq.heappush(open_paths, (-probability, (*path, token.id), text))
            elif spelled := [s for s in spellings if _opens_with(text, s)]:
                mass[spellings.index(max(spelled, key=len))] += probability
        weighed = [m * WEIGHTS.get(choice, 1) for m, choice in zip(mass, choices, strict=True)]
        best, second = heapq.nlargest(2, [*weighed, 0.0])
        undecided = -sum(negated for negated, _, _ in open_paths)
        if not open_paths or (best - second > undecided and sum(mass) >= MIN_MASS):
            break
    return choices[weighed.index(max(weighed))] if sum(mass) >= MIN_MASS else None


def _opens_with(text: bytes, word: bytes) -> bool:
    """ "No." opens with "no", and "Nothing" does not."""
    return text.startswith(word) and not text[len(word) :][:1].isalnum()
