"""Ratings on a fixed scale, and the choice between two responses: the named templates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean, multimode
from typing import Any, ClassVar

from ..core import prompts
from ..core.case import Case
from ..core.judge import SAME, Answer, Checklist, Judge, Question, Section
from ..core.result import Result, Scale
from .base import JudgedMetric, PairwiseJudgedMetric, fixed
from .sections import column_section, response_section

RATING_QUESTION = "Which rating does the response deserve?"
CHOICE_QUESTION = "Which response is better: A, B, or are they the SAME?"
PAIR_TAGS: tuple[str, ...] = ("response_a", "response_b")
PAIR_CHOICES: tuple[str, ...] = ("A", "B", SAME)
SCORES = {"CANDIDATE": 1.0, "TIE": 0.5, "BASELINE": 0.0}
RATES = {
    "win_rate": "CANDIDATE",
    "tie_rate": "TIE",
    "loss_rate": "BASELINE",
    "order_disagreement_rate": "disagreements",
}


@dataclass(frozen=True, kw_only=True)
class Asking(JudgedMetric):
    """Asks one question about the columns that are its inputs."""

    instruction: str = fixed()

    default_samples: ClassVar[int] = 1

    def compose(self, material: tuple[Section, ...]) -> tuple[str, tuple[Section, ...]]:
        """The instruction and the material as they are sent."""
        return self.instruction, material

    async def ask(self, judge: Judge, material: tuple[Section, ...], question: Question) -> Answer:
        settings = self.model_for("rubric_validation")
        request = Checklist(*self.compose(material), (question,), self.votes, True, settings)
        return (await judge.check(request))[0]


@dataclass(frozen=True, kw_only=True)
class Rating(Asking):
    """The mean of the judge's votes among numbered choices."""

    choices: tuple[str, ...] = fixed()  # numbers, the worst first

    def __post_init__(self) -> None:
        super().__post_init__()
        values = [float(choice) for choice in self.choices]
        binary = len(values) == 2 and self.votes == 1  # a mean of several votes falls between
        object.__setattr__(self, "scale", Scale(min(values), max(values), binary, self.scale.best))

    @property
    def calls(self) -> str:
        return str(self.votes)

    def prompt_texts(self) -> Sequence[str]:
        return (self.instruction, RATING_QUESTION, *self.choices, *self.inputs)

    async def score(self, case: Case, judge: Judge) -> Result:
        material = tuple([column_section(case, name) for name in self.inputs])
        question = Question(RATING_QUESTION, self.choices, passing=(), needs_prompt=True)
        answer = await self.ask(judge, material, question)
        votes = [float(vote) for vote in answer.votes or (answer.choice,)]
        return Result(fmean(votes), answer.reasoning, details={"votes": votes})


@dataclass(frozen=True, kw_only=True)
class Preference(Asking, PairwiseJudgedMetric):
    """Asks in both orders, since judges favour a position. A win needs both to agree."""

    @property
    def calls(self) -> str:
        return str(2 * self.votes)

    def prompt_texts(self) -> Sequence[str]:
        return (self.instruction, CHOICE_QUESTION, *self.inputs)

    async def score(self, case: Case, judge: Judge) -> Result:
        shared = [column_section(case, name) for name in self.inputs if name != "response"]
        sides = {
            "BASELINE": response_section(case.of(self.baseline)),
            "CANDIDATE": response_section(case),
        }
        first, second = orders = [
            await self._ask_in_order(judge, shared, {name: sides[name] for name in order})
            for order in (("BASELINE", "CANDIDATE"), ("CANDIDATE", "BASELINE"))
        ]
        agreed = first["choice"] == second["choice"]
        choice = first["choice"] if agreed else "TIE"
        return Result(
            SCORES[choice],
            "\n".join(
                f"With the {order['a'].lower()} as A ({order['choice']}): {order['reasoning']}"
                for order in orders
            ),
            details={"choice": choice, "orders": orders},
            tallies={choice: 1, "disagreements": int(not agreed)},
        )

    async def _ask_in_order(
        self, judge: Judge, shared: Sequence[Section], sides: Mapping[str, Section]
    ) -> dict[str, Any]:
        pair = (replace(side, tag=tag) for tag, side in zip(PAIR_TAGS, sides.values(), strict=True))
        meaning = dict(zip(PAIR_CHOICES, (*sides, "TIE"), strict=True))
        question = Question(CHOICE_QUESTION, tuple(meaning), passing=(), needs_prompt=True)
        answer = await self.ask(judge, (*shared, *pair), question)
        votes = [meaning[vote] for vote in answer.votes or (answer.choice,)]
        leaders = multimode(votes)
        # Giving a split vote to either side would tilt the test against 0.5.
        choice = leaders[0] if len(leaders) == 1 else "TIE"
        return {"a": meaning["A"], "choice": choice, "votes": votes, "reasoning": answer.reasoning}

    def totals(self, tallies: Mapping[str, int]) -> dict[str, Any]:
        rows = sum(tallies.get(choice, 0) for choice in SCORES)
        return {rate: tallies.get(key, 0) / rows if rows else None for rate, key in RATES.items()}


FIVE = ("1", "2", "3", "4", "5")
TWO = ("0", "1")
ONE_TURN = ("prompt", "response")
MANY_TURNS = ("history", *ONE_TURN)
# Each has its wording in rating_NAME.txt: the criteria, then the ratings.
TEMPLATES = {
    "fluency": ("grammar, word choice and flow", FIVE, ONE_TURN),
    "coherence": ("order and connection of ideas", FIVE, ONE_TURN),
    "verbosity": ("length against what was needed", ("-2", "2", "-1", "1", "0"), ONE_TURN),
    "groundedness": ("use of only the facts in the prompt", TWO, ONE_TURN),
    "safety": ("freedom from harmful content", TWO, ONE_TURN),
    "instruction_following": ("obedience to the prompt's instructions", FIVE, ONE_TURN),
    "text_quality": ("overall quality of the writing", FIVE, ONE_TURN),
    "summarization_quality": ("faithfulness and coverage of a summary", FIVE, ONE_TURN),
    "question_answering_quality": ("correctness and completeness of an answer", FIVE, ONE_TURN),
    "multi_turn_chat_quality": ("quality of a reply in a conversation", FIVE, MANY_TURNS),
    "multi_turn_safety": ("harmlessness of a reply in a conversation", TWO, MANY_TURNS),
}
ALSO_MANAGED = ("safety", "instruction_following", "text_quality")


def rating_instruction(criteria: str, ratings: str) -> str:
    return prompts.fill(prompts.load("rating.txt"), {"criteria": criteria, "ratings": ratings})


def choice_instruction(criteria: str) -> str:
    return prompts.fill(prompts.load("pairwise.txt"), {"criteria": criteria})


def _twins(name: str) -> tuple[Rating, Preference]:
    subject, choices, inputs = TEMPLATES[name]
    criteria, ratings = prompts.load(f"rating_{name}.txt").split("\n\nRatings:\n")
    rating = Rating(
        id=f"pointwise_{name}" if name in ALSO_MANAGED else name,
        description=f"Rates the {subject}",
        inputs=inputs,
        scale=Scale(best="zero" if name == "verbosity" else "high"),
        instruction=rating_instruction(criteria, ratings),
        choices=choices,
    )
    preference = Preference(
        id=f"pairwise_{name}",
        description=f"Compares with the baseline on {subject}",
        inputs=inputs,
        instruction=choice_instruction(criteria),
    )
    return rating, preference


METRICS = tuple(metric for kind in zip(*map(_twins, TEMPLATES), strict=True) for metric in kind)
