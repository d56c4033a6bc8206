"""What we store names our classes by stable names, so that our code can move."""

from collections import Counter

import pytest

from ensembles.core import component
from ensembles.core.choices import targets
from ensembles.core.component import Component, locate
from ensembles.core.errors import UserError
from ensembles.methods.single import Single


def descendants(base):
    return {base}.union(*map(descendants, base.__subclasses__()))


def test_each_of_our_classes_has_a_name_of_its_own_by_which_it_is_found():
    for group in ("method", "backbone", "dataset"):
        for target in targets(group).values():
            locate(target, Component)
    ours = {found for found in descendants(Component) - {Component} if found.__module__.startswith("ensembles.")}
    ours = {found for found in ours if "[" not in found.__name__}  # Such as Method[Average], which nothing stores.
    assert Counter(found.stable_name() for found in ours).most_common(1)[0][1] == 1
    assert all(locate(f"ensembles.{found.stable_name()}", Component) is found for found in ours)


def test_a_class_that_is_moved_and_renamed_keeps_its_hash_and_its_stored_runs(monkeypatch):
    before = Single(name="single")
    monkeypatch.setitem(component._our_classes, "Single", Single)

    class Lone(Single):
        __module__ = "ensembles.elsewhere"
        stored_as = "Single"

    after = Component.model_validate(before.dump())
    assert type(after) is Lone and (after.identity(), after.dump()) == (before.identity(), before.dump())
    Lone.__module__ = __name__  # It lives on among the subclasses, where it must not count as ours.


def test_a_class_of_a_later_version_is_named():
    with pytest.raises(UserError, match="has no class Later"):
        locate("ensembles.Later", Component)
