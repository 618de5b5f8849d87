import pytest

from rubricbeam.judges.embedded.choices import NextToken, likeliest

RATINGS = ("-2", "-1", "0", "1", "2")
LABELS = ("contradictory", "unsupported", "supported", "no_rad")


def decide(choices, model):
    """`model` maps the text so far to the next token's probabilities. Also counts the passes."""
    vocabulary = sorted({token for tokens in model.values() for token in tokens})
    passes = []

    def next_tokens(path):
        passes.append(path)
        options = model.get("".join(vocabulary[token] for token in path), {})
        return [NextToken(vocabulary.index(t), t.encode(), p) for t, p in options.items()]

    return likeliest(choices, next_tokens), len(passes)


@pytest.mark.parametrize(
    ("choices", "model", "expected"),
    [
        (("no", "yes"), {"": {"no": 0.4, "Yes": 0.3, " yes": 0.3}}, ("yes", 1)),
        (("no", "yes"), {"": {"yes": 0.5, "no": 0.5}}, ("no", 1)),
        (("no", "yes"), {"": {"Nothing": 0.7, "Yes.": 0.3}}, ("yes", 1)),
        (("no", "yes"), {"": {"**": 0.8, "no": 0.2}, "**": {"Yes": 1.0}}, ("yes", 2)),
        (("no", "yes"), {"": {"The": 0.98, "yes": 0.02}}, (None, 1)),
        (("no", "yes"), {"": {"": 1.0}}, (None, 1)),
        (RATINGS, {"": {"-": 0.9, "1": 0.1}, "-": {"1": 0.7, "2": 0.3}}, ("-1", 2)),
        (RATINGS, {"": {"-": 0.6, "0": 0.4}, "-": {"1": 0.5, "2": 0.5}}, ("0", 2)),
        (RATINGS, {"": {"-": 0.2, "0": 0.8}}, ("0", 1)),
        (("1", "10"), {"": {"1": 1.0}, "1": {"0": 0.6, "": 0.4}}, ("10", 2)),
        (("1", "10"), {"": {"1": 1.0}, "1": {"0": 0.4, "": 0.3, "\n": 0.3}}, ("1", 2)),
        (LABELS, {"": {"no": 0.7, "supported": 0.3}, "no": {"_rad": 0.9}}, ("no_rad", 2)),
        (LABELS, {"": {"No": 0.7, "unsupported": 0.3}, "No": {",": 1.0}}, ("unsupported", 2)),
        (("A", "SAME", "B"), {"": {"S": 0.6, "A": 0.3, "B": 0.1}, "S": {"AME": 1.0}}, ("A", 2)),
        (("A", "SAME", "B"), {"": {"_b": 0.8, "_a": 0.15, " A": 0.05}}, ("B", 1)),
        (("A", "SAME", "B"), {"": {"S": 0.95, "A": 0.05}, "S": {"AME": 1.0}}, ("SAME", 2)),
        (("a", "A"), {"": {"A": 0.6, "a": 0.4}}, ("A", 1)),
        (("否", "是"), {"": {"是": 0.6, "否": 0.4}}, ("是", 1)),
    ],
)
def test_the_likeliest_choice_in_the_fewest_passes(choices, model, expected):
    assert decide(choices, model) == expected
