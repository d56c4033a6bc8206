import numpy as np
import pytest
import torch

from ensembles.core.spans import bioes_tags, to_bioes
from ensembles.serving.model import load_model
from ensembles.tasks.base import Votes
from ensembles.tasks.tagging import Tagging

TAGS = bioes_tags("XY")
TASK = Tagging(TAGS)


def ids(tags):
    return np.array([TAGS.index(tag) for tag in tags.split()])


def elect(*paths, sureness=None, weights=None):
    """The result of one sentence, on whose own path member k puts the marginal sureness[k]."""
    paths = torch.tensor(np.array([[ids(path) for path in paths]]))
    count = paths.shape[1]
    sureness = torch.tensor(sureness or [0.9] * count)[:, None, None]
    probs = torch.where(torch.nn.functional.one_hot(paths, len(TAGS)).bool(), sureness, (1 - sureness) / 8)
    votes = Votes(probs, torch.tensor([weights or [1 / count] * count]), paths)
    tags = TASK.combine(votes, {"mask": torch.ones(1, paths.shape[2], dtype=torch.bool)})["tags"]
    return " ".join(TAGS[tag] for tag in tags)


def test_two_doubtful_members_outvote_a_sure_one():
    assert elect("S-X", "S-X", "S-Y", sureness=[0.3, 0.3, 1.0]) == "S-X"


def test_a_tie_goes_to_the_higher_mean_marginal():
    assert elect("S-X", "S-Y", sureness=[0.6, 0.9]) == "S-Y"
    assert elect("S-X", "S-Y", sureness=[0.9, 0.6]) == "S-X"


def test_votes_count_by_the_members_weights():
    assert elect("S-X", "S-X", "S-Y", weights=[0.2, 0.2, 0.6]) == "S-Y"


def test_an_illegal_outcome_is_rewritten_with_conllevals_spans():
    # Word by word, the winners are B-X, E-X and E-X.
    paths = ("B-X E-X O", "B-X I-X E-X", "B-X E-X S-Y", "O B-X E-X")
    assert elect(*paths) == "B-X E-X S-X"


def test_batches_are_joined_in_the_splits_order():
    batches = [
        {"tags": np.array([20, 0, 1]), "lengths": np.array([1, 2])},
        {"tags": np.array([10, 11, 12]), "lengths": np.array([3])},
    ]
    joined = TASK.join(batches, np.array([2, 0, 1]))
    assert joined["tags"].tolist() == [0, 1, 10, 11, 12, 20]
    assert joined["lengths"].tolist() == [2, 3, 1]
    assert TASK.targets(np.array([[3, 0, -1], [1, 2, 4]])).tolist() == [3, 0, 1, 2, 4]


def test_f1_counts_spans_and_accuracy_counts_words():
    labels, tags = ids("B-X E-X O S-Y S-Y"), ids("S-X O O S-Y O")
    members = np.stack([tags, labels], axis=1)
    found = TASK.metrics(
        {"labels": labels, "tags": tags, "member_tags": members, "lengths": np.array([3, 2]), "probs": np.eye(9)[tags]}
    )
    expected = {"accuracy": 0.4, "precision": 1 / 2, "recall": 1 / 3, "f1": 0.4, "disagreement": 0.6}
    assert {name: found[name] for name in expected} == pytest.approx(expected)


def test_a_stored_tagger_has_learnt_and_tags_every_word(train):
    finished = train("method=single dataset=toy_tags train.epochs=6")
    stored, metrics = finished.folder.predictions(), finished.folder.record()["metrics"]["test"]
    assert metrics["f1"] > 0.7
    assert stored["member_probs"].shape == (stored["lengths"].sum(), 1, 13)
    np.testing.assert_allclose(stored["probs"].sum(1), 1, atol=1e-5)

    model = load_model(finished.folder.path)
    found = model.predict([["unseen"] * 600, ["Name2x1", "word3"]])
    long, short = Tagging(model.shape.classes).sentences(found["tags"], found["lengths"])
    assert len(long) == 600 and long == to_bioes(long)
    assert short == ["S-BLUE", "O"]
