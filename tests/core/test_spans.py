from itertools import pairwise, product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ensembles.core.spans import bioes_tags, may_follow, parse, span_metrics, spans, to_bioes
from tests.text_support import reference

BIOES = bioes_tags("XY")
IOB = [tag for tag in BIOES if tag[0] in "OBI"]


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ("O I-X I-X", [(1, 3, "X")]),
        ("I-X B-X", [(0, 1, "X"), (1, 2, "X")]),
        ("B-X I-Y I-Y O", [(0, 1, "X"), (1, 3, "Y")]),
        ("B-X E-X S-X B-X", [(0, 2, "X"), (2, 3, "X"), (3, 4, "X")]),
        ("B-X L-X U-X", [(0, 2, "X"), (2, 3, "X")]),
        ("E-X E-X I-X", [(0, 1, "X"), (1, 2, "X"), (2, 3, "X")]),
        ("B-creative-work I-creative-work", [(0, 2, "creative-work")]),
        ("O O", []),
    ],
)
def test_spans(tags, expected):
    assert spans(tags.split()) == expected


@pytest.mark.parametrize("tags", ["I-X I-X B-X O I-Y", "B-X I-X B-X O B-Y", "B-X E-X S-X O S-Y"])
def test_all_three_schemes_give_the_same_bioes(tags):
    assert to_bioes(tags.split()) == ["B-X", "E-X", "S-X", "O", "S-Y"]


@pytest.mark.parametrize("tag", ["PER", "B-", "X-PER", "", "0"])
def test_what_is_no_tag_is_refused(tag):
    with pytest.raises(ValueError, match="is not a tag"):
        parse(tag)


def test_the_legal_sequences_are_those_that_need_no_rewriting():
    for tags in product(BIOES, repeat=3):
        assert all(may_follow(*pair) for pair in pairwise(["O", *tags, "O"])) == (to_bioes(tags) == list(tags))


def test_conllevals_own_sample():
    blocks = reference("conlleval/output.txt").read_text().strip().split("\n\n")
    gold, found = ([[line.split()[column] for line in block.splitlines()] for block in blocks] for column in (2, 3))
    assert [sum(len(spans(tags)) for tags in side) for side in (gold, found)] == [459, 539]
    percent = {name: round(100 * value, 2) for name, value in span_metrics(gold, found).items()}
    assert percent == {"f1": 74.35, "precision": 68.83, "recall": 80.83}


@pytest.mark.parametrize("names", [IOB, BIOES])
@given(st.data())
def test_random_sequences_score_as_in_seqeval(names, data):
    seqeval = pytest.importorskip("seqeval.metrics")
    tag = st.sampled_from(names)
    word = st.one_of(st.tuples(tag, tag), tag.map(lambda same: (same, same)))
    sentences = data.draw(st.lists(st.lists(word, min_size=1, max_size=12), min_size=1, max_size=6))
    gold, found = ([[pair[side] for pair in sentence] for sentence in sentences] for side in (0, 1))
    for name, value in span_metrics(gold, found).items():
        assert value == pytest.approx(getattr(seqeval, f"{name}_score")(gold, found, zero_division=0))
