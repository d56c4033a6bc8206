"""A model as plain data, for a pickled estimator. It holds what a run's folder would, and names none of our modules."""

import tempfile
from pathlib import Path
from typing import Any, TypedDict

from ensembles.core.errors import UserError
from ensembles.run import RunConfig, save_model
from ensembles.serving.model import Model, rebuilt
from ensembles.store.atomic import read_json
from ensembles.store.migrate import FORMAT
from ensembles.store.resources import Resources
from ensembles.store.runs import DESCRIPTION_FILE
from ensembles.store.user_code import Code, changed
from ensembles.training.devices import resolve_device


class PackedModel(TypedDict):
    format: int
    config: dict[str, Any]
    code: Code
    files: dict[str, bytes]


def packed(model: Model, code: Code) -> PackedModel:
    """`code` is the user's code as it was when the model was trained."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        save_model(folder, model.ensemble, model.preprocessor, model.shape, model.conventions, model.calibration)
        files = {file.name: file.read_bytes() for file in sorted(folder.iterdir())}
    return PackedModel(format=FORMAT, config=model.config.dump(), code=code, files=files)


def unpacked(stored: PackedModel, device: str) -> Model:
    """Unlike a run's folder, a pickle can run any code by itself, so the classes that it names are not vetted."""
    if stored["format"] > FORMAT:
        raise UserError(f"This estimator has format {stored['format']}, which needs a newer version of ensembles.")
    edited = changed(stored["code"], stored["config"])
    if edited:
        raise UserError(
            f"{', '.join(edited)} has changed since this estimator was fitted, so it may predict something else. "
            "Restore the code, or fit it anew."
        )
    config = RunConfig.model_validate(stored["config"])
    resources = Resources(Path(config.data_dir), resolve_device(device))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name, content in stored["files"].items():
            (folder / name).write_bytes(content)
        return rebuilt(config, read_json(folder / DESCRIPTION_FILE), folder, resources)
