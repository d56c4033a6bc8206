"""From a method's finished runs to its entry. Only the time to predict is measured anew."""

import statistics
import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ensembles.compare.board import Entry
from ensembles.compare.calibration import bin_sums, fit_temperature, scaled
from ensembles.config import RunConfig
from ensembles.methods.ensemble import PREDICTION_BATCH
from ensembles.metrics import probability_metrics
from ensembles.run import Run
from ensembles.store.runs import Record, RunFolder

TIMED_BATCHES, MOST_TIMINGS, ENOUGH_SECONDS = 2, 9, 1.0


def finished(folder: RunFolder) -> Record:
    record = folder.record()
    assert record is not None
    return record


def measure(name: str, config: RunConfig, folders: Sequence[RunFolder]) -> Entry:
    """`config` is that of the first folder."""
    records, rows, bins = [finished(folder) for folder in folders], [], []
    for folder, record in zip(folders, records, strict=True):
        arrays = folder.predictions()
        labels, probs = arrays["labels"], arrays["probs"]
        temperature = fit_temperature(arrays["valid_probs"], arrays["valid_labels"])
        calibrated = scaled(probs, temperature)
        after = probability_metrics(calibrated, labels)
        bins.append([bin_sums(probs, labels), bin_sums(calibrated, labels)])
        rows.append(
            record["metrics"]["test"]
            | {"nll_scaled": after["nll"], "ece_scaled": after["ece"], "temperature": temperature}
            | {"parameters": record["params"]["trainable"], "flops": record["cost"]["flops"]}
            | {"train_seconds": record["cost"]["seconds"]}
        )
    values = {key: [row[key] for row in rows] for key in rows[0] if all(row.get(key) is not None for row in rows)}
    values["predict_seconds"] = [seconds_per_example(config, folders[0])]
    return Entry(name, config.K, records[0]["marks"], [record["id"] for record in records], values, np.sum(bins, 0))


def seconds_per_example(config: RunConfig, folder: RunFolder) -> float:
    """The stored model on test examples that are ready: reading, preprocessing and frozen encoders do not count."""
    run = Run.of(config)
    _, ensemble, training, test = run.prepare(run.trainer())
    ensemble.load(folder.path)
    count = TIMED_BATCHES * PREDICTION_BATCH[config.dataset.kind]
    sample = replace(test, rows=test.rows[:count], labels=test.labels[:count])
    timings: list[float] = []
    training.predict(ensemble, sample)  # The first pass includes start-up costs.
    while len(timings) < MOST_TIMINGS and sum(timings) < ENOUGH_SECONDS:
        started = time.perf_counter()
        training.predict(ensemble, sample)
        timings.append(time.perf_counter() - started)
    return statistics.median(timings) / len(sample)


def split_ratio(config: RunConfig, seeds: Sequence[int], record: Record) -> float:
    """Test examples per training example, or 0 if all seeds share one test set."""
    corpus = Run.of(config).corpus
    first, *others = (config.dataset.split(corpus, seed)["test"] for seed in seeds)
    sizes = record["data"]["sizes"]
    return 0.0 if all(np.array_equal(first, other) for other in others) else sizes["test"] / sizes["train"]
