"""What the tests of splits and columns share: a data frame as a user's file, and what a run would make of it."""

import numpy as np
import pandas as pd
import torch

from ensembles.store.resources import Resources
from tests.own_support import dataset, save


def opened(folder, table, kind="csv", **settings):
    """The data set and the corpus of a table with the target y. A setting that is a data frame becomes a file too."""
    files = {"path": pd.DataFrame(table)} | {key: each for key, each in settings.items() if key.endswith("_path")}
    paths = {key: save(folder / f"{key}.csv", each.to_csv(index=False)) for key, each in files.items()}
    own = dataset(kind, **{"target": "y"} | settings | paths)
    return own, own.corpus(Resources(folder))


def prepared(folder, table, kind="csv", seed=0, **settings):
    own, corpus = opened(folder, table, kind, **settings)
    return own.prepare(corpus, seed, torch.device("cpu"))


def inputs(data, part):
    split = data.splits[part]
    return split.batch(np.arange(len(split))).inputs["x"].numpy()


def visits(people=60, each=5):
    """Several rows for each person, whose label is random and whose height and weight hardly change."""
    random = np.random.default_rng(0)
    person = np.tile(np.arange(people), each)
    sizes = random.normal(size=(people, 2))[person] + random.normal(0, 0.005, (len(person), 2))
    labels = random.choice(["no", "yes"], people)[person]
    return pd.DataFrame(
        {"person": [f"p{n}" for n in person], "height": sizes[:, 0], "weight": sizes[:, 1], "y": labels}
    )
