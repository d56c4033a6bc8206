import numpy as np
import pytest
import torch

from ensembles.core.errors import UserError
from ensembles.core.examples import Raw
from ensembles.data.text import SECOND_TEXT, SPECIAL, as_examples, build_vocabulary, first_words, tokenize
from tests.own_support import corpus, reviews, save
from tests.support import config


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("It doesn't work, John's sure.", "it does n't work , john 's sure ."),
        ("We’ve seen 'Amélie' 2 times!", "we 've seen ' amélie ' 2 times !"),
        ("NA None\tnull", "na none null"),
        (" \n", ""),
    ],
)
def test_tokenize(text, words):
    assert tokenize(text) == words.split()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("किताब बहुत अच्छी है।", "किताब बहुत अच्छी है ।"),
        ("كِتَاب جيّد", "كِتَاب جيّد"),
        ("很好看, OK很", "很 好 看 , ok 很"),
        ("Café doesn’t 👩‍🔬x_1", "café does n't 👩‍🔬 x_1"),
    ],
)
def test_tokenize_in_any_script(text, words):
    assert tokenize(text, any_script=True) == words.split()


def test_the_vocabulary_keeps_the_commonest_words_and_breaks_ties_by_spelling():
    assert build_vocabulary([["c", "b", "z"], ["z", "a", "<pad>"]], 3) == (*SPECIAL, "z", "a", "b")


def test_only_training_words_are_known_and_long_or_empty_texts_still_fit():
    raw = Raw(["b a a cut", "a new", ""])
    encoder = config("method=single dataset=toy_text dataset.max_words=3").dataset.fit_preprocessor(raw, np.array([0]))
    assert encoder.vocabulary == (*SPECIAL, "a", "b")
    column = encoder.column(raw, torch.device("cpu"))
    batch = column.take(np.arange(3), augment=False)
    assert batch["x"].tolist() == [[3, 2, 2], [2, 1, 0], [1, 0, 0]]
    assert batch["mask"].sum(1).tolist() == [3, 2, 1]
    assert column.take(np.array([1, 2]), augment=False)["x"].shape == (2, 2)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [("A b", "c", "a b | c"), ("a b c d e", "f", "a b c | f"), ("a b c d e", "f g h i", "a b | f g"), ("", "a", "| a")],
)
def test_a_pair_keeps_its_border_and_its_longer_text_is_cut_first(first, second, expected):
    (pair,) = as_examples([first], [second])
    assert " ".join(first_words(pair, 5, any_script=True)).replace(SECOND_TEXT, "|") == expected


def test_the_labels_are_no_text_of_a_pair(tmp_path):
    path = save(tmp_path / "reviews.csv", reviews())
    with pytest.raises(UserError, match="Column label holds the labels"):
        corpus("text", str(path), target="label", text=["review", "label"])
