"""A model as an ONNX file, which is written only if ONNX Runtime gives the same answers from it."""

import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ensembles.core.errors import UserError, reading, require
from ensembles.core.seeding import generator, private_randomness
from ensembles.serving.graph import Graph, MeanGraph, Probe
from ensembles.serving.model import Model
from ensembles.serving.onnx_strings import take_strings
from ensembles.store.owned import OwnFile
from ensembles.tasks.base import Predictions

OPSET = 20
"""This is the first that can match a string with a regular expression."""
TOLERANCE = 1e-4
TRACED_ROWS, CHECKED_ROWS = 7, (1, 32)
MOST_BYTES = 2**31 - 2**24
"""An ONNX file holds 2 GB."""


@private_randomness()
def write_onnx(model: Model, output: OwnFile) -> float:
    """Returns the largest difference between the outputs of the two."""
    method = model.config.method
    model.check_usable()
    graph: Graph | MeanGraph = MeanGraph(model) if model.parts else Graph(model)
    graph = deepcopy(graph).cpu().eval()
    if sum(tensor.nbytes for tensor in graph.state_dict().values()) > MOST_BYTES:
        raise UserError("This model's weights exceed the 2 GB that an ONNX file holds. Train it with a smaller K.")
    onnx, runtime, _ = (require(name, "export") for name in ("onnx", "onnxruntime", "onnxscript"))
    random = generator("export")
    proto = _traced(graph, graph.front.probe(TRACED_ROWS, random), method.name)
    known = graph.front.about.get("categories")
    if known:
        take_strings(onnx, proto, model.schema.categories, known)
    about = {"classes": model.shape.classes, **graph.front.about}
    factors = (model.calibration or {}).get("factors")
    if factors:
        about["factors"] = factors
    onnx.helper.set_model_props(proto, {name: json.dumps(value, ensure_ascii=False) for name, value in about.items()})
    content = proto.SerializeToString()

    settings = runtime.SessionOptions()
    settings.intra_op_num_threads, settings.log_severity_level = torch.get_num_threads(), 3
    session = runtime.InferenceSession(content, settings, providers=["CPUExecutionProvider"])
    difference = float(np.max([_difference(model, session, graph.front.probe(rows, random)) for rows in CHECKED_ROWS]))
    if not difference <= TOLERANCE:
        raise UserError(
            f"{method.name} cannot be exported faithfully: ONNX Runtime's outputs differ by {difference:.2g}, so "
            "nothing was written. Its predictions may be random, or follow their own rule. Use `ensembles predict`."
        )
    with output.replacing() as scratch:
        scratch.write_bytes(content)
    return difference


def is_exported(path: Path) -> bool:
    """Whether a file is a model that `write_onnx` wrote, and not just any ONNX model."""
    onnx = require("onnx", "export")
    if path.stat().st_size > 2**31:
        return False
    try:
        with reading(path):
            proto = onnx.load_model_from_string(path.read_bytes())
    except UserError:
        return False
    has_classes = any(entry.key == "classes" for entry in proto.metadata_props)
    return has_classes and any(output.name in ("member_probs", "member_mean") for output in proto.graph.output)


def _traced(graph: Graph | MeanGraph, probe: Probe, name: str) -> Any:
    tensors, rows = tuple(map(torch.from_numpy, probe.tensors.values())), torch.export.Dim("N")
    try:
        with _quiet():
            program = torch.onnx.export(
                graph,
                tensors,
                input_names=list(probe.tensors),
                output_names=graph.task.arrays,
                opset_version=OPSET,
                dynamic_shapes=(tuple({0: rows} for _ in tensors),),
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0][:200]
        raise UserError(f"torch cannot turn {name} into ONNX ({cause}). Use `ensembles predict`.") from error
    assert program is not None
    proto = program.model_proto
    if any(given.type.tensor_type.shape.dim[0].dim_value for given in proto.graph.input):
        raise UserError(
            f"{name} cannot be exported: its code fixes the batch size, as len(x) does and x.shape[0] does not."
        )
    for part in (proto.graph, *proto.graph.node):  # The exporter's notes hold paths on this machine.
        del part.metadata_props[:]
    return proto


def _difference(model: Model, session: Any, probe: Probe) -> float:
    """The largest difference in any output. For numbers it is relative to the target's spread."""
    expected, names = model.predict(probe.examples), model.task.arrays
    outputs = zip(names, session.run(names, probe.feed), strict=True)
    return np.max([np.abs(output - expected[name]).max() / _unit(model, name, expected) for name, output in outputs])


def _unit(model: Model, name: str, expected: Predictions) -> float:
    scale = model.shape.target
    if scale is None or name == "weights":
        return 1.0
    far = np.abs(expected["member_mean"] - (scale.median if scale.bulk else scale.mean)).max()
    spread = max(scale.bulk or scale.sd, far, np.sqrt(expected["member_variance"].max()))
    return float(spread**2 if name.endswith("variance") else spread)


@contextmanager
def _quiet() -> Iterator[None]:
    level = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(level)
