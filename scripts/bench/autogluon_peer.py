"""Fit AutoGluon for some CPU time, and predict. It runs in AutoGluon's own environment, and imports nothing of ours.

Usage: python autogluon_peer.py FOLDER TASK SECONDS. The folder holds train.csv and new.csv, and gets predictions.csv.
"""

import json
import sys
import time
from pathlib import Path

PRESETS = "best_quality"


def count_cpu_time() -> None:
    """AutoGluon limits wall time, of which a busy machine wastes much. So its clock is made to follow the CPU's."""
    start = time.time() - time.process_time()
    time.time = lambda: start + time.process_time()


def main(folder: Path, task: str, seconds: float) -> None:
    count_cpu_time()
    import pandas as pd
    from autogluon.tabular import TabularPredictor, __version__

    train = pd.read_csv(folder / "train.csv", na_values="?")
    new = pd.read_csv(folder / "new.csv", na_values="?")
    target = train.columns[-1]
    if task == "regression":
        problem = "regression"
        metric = "root_mean_squared_error"
    else:
        problem = "binary" if train[target].nunique() == 2 else "multiclass"
        metric = "log_loss"

    started = time.process_time()
    predictor = TabularPredictor(target, problem_type=problem, eval_metric=metric, path=str(folder / "models"))
    # Everything stays in this process, whose CPU time is what counts.
    predictor.fit(
        train,
        presets=PRESETS,
        time_limit=seconds,
        num_cpus=1,
        num_gpus=0,
        ag_args_ensemble={"fold_fitting_strategy": "sequential_local"},
        ds_args={"memory_safe_fits": False},
    )
    about = {"method": f"{__version__}, {PRESETS}", "seconds": time.process_time() - started}
    predicted = predictor.predict(new) if task == "regression" else predictor.predict_proba(new)
    predicted.to_csv(folder / "predictions.csv", index=False)
    (folder / "about.json").write_text(json.dumps(about))


if __name__ == "__main__":
    main(folder=Path(sys.argv[1]), task=sys.argv[2], seconds=float(sys.argv[3]))
