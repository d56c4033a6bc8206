"""SANE's measures of specialisation. Shapes: N examples, K members, C classes."""

from collections.abc import Sequence

import numpy as np

NOBODY = -1


def true_confidence(member_probs: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The probability that each member gives to each example's true class, with shape [N, K]."""
    return member_probs[np.arange(len(labels)), :, labels]


def specialists(member_probs: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each example's specialist [N] (Definition 2.1): the member surest of the true class, or NOBODY if it is wrong."""
    surest = true_confidence(member_probs, labels).argmax(1)  # [N]
    surest_probs = member_probs[np.arange(len(labels)), surest]  # [N, C]
    is_right = surest_probs.argmax(1) == labels
    return np.where(is_right, surest, NOBODY)


def unexpressed(specialist: np.ndarray, probs: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Whether each example has a specialist and the ensemble is wrong all the same (Definition 2.2), with shape [N]."""
    has_specialist = specialist != NOBODY
    ensemble_is_wrong = probs.argmax(1) != labels
    return has_specialist & ensemble_is_wrong


def count_by_superclass(
    specialist: np.ndarray, labels: np.ndarray, superclass_of_class: Sequence[int | None], members: int
) -> dict[int, list[int]]:
    """Figure 3: for each superclass among the labels, how many of its examples each member is the specialist of."""
    superclasses = np.array([superclass_of_class[label] for label in labels])
    counts = {}
    for superclass in np.unique(superclasses):
        its_specialists = specialist[superclasses == superclass]
        by_member = []
        for member in range(members):
            is_specialist = its_specialists == member
            by_member.append(int(is_specialist.sum()))
        counts[int(superclass)] = by_member
    return counts


def angles(first: np.ndarray, second: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Figure 5's θ in degrees, for two members' probabilities [N, C]: where only the first is right, then the second.

    θ is an example's angle in the plot of the second member's confidence over the first's. At 45° they are equal.
    """
    first_confidence = first.max(1)
    second_confidence = second.max(1)
    theta = np.degrees(np.arctan2(second_confidence, first_confidence, dtype=np.float64))
    first_right = first.argmax(1) == labels
    second_right = second.argmax(1) == labels
    only_first_right = first_right & ~second_right
    only_second_right = second_right & ~first_right
    return theta[only_first_right], theta[only_second_right]


def weighted_by_true_confidence(member_probs: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The oracle of Figure 1(d): the members' probabilities, weighted by each one's confidence in the true class.

    The result has shape [N, C]. Where all members give the true class 0, they count equally.
    """
    weights = true_confidence(member_probs, labels).astype(np.float64)
    weights[weights.sum(1) == 0] = 1
    weights /= weights.sum(1, keepdims=True)
    return np.einsum("nk,nkc->nc", weights, member_probs)


def gate_shares(params: dict[str, int], members: int) -> dict[str, float]:
    """The gate's parameters as a share of an average member's, and of all trainable ones (Section 4.4)."""
    gate = params["gate"]
    trainable = params["trainable"]
    all_members = trainable - gate
    return {"of_one_member": gate * members / all_members, "of_all_trainable": gate / trainable}
