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
TRACED_ROWS = 7
CHECKED_ROWS = (1, 32)
"""These differ from the traced number, so that a graph which has fixed its batch size fails the check."""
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
    onnx = require("onnx", "export")
    runtime = require("onnxruntime", "export")
    require("onnxscript", "export")  # torch's exporter needs it.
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
    settings.intra_op_num_threads = torch.get_num_threads()
    settings.log_severity_level = 3  # Errors only.
    session = runtime.InferenceSession(content, settings, providers=["CPUExecutionProvider"])
    differences = [_difference(model, session, graph.front.probe(rows, random)) for rows in CHECKED_ROWS]
    difference = float(np.max(differences))
    if not difference <= TOLERANCE:  # NaN fails too.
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
    tensors = tuple(torch.from_numpy(array) for array in probe.tensors.values())
    rows = torch.export.Dim("N")
    free_batch_axes = tuple({0: rows} for _ in tensors)
    try:
        with _quiet():
            program = torch.onnx.export(
                graph,
                tensors,
                input_names=list(probe.tensors),
                output_names=graph.task.arrays,
                opset_version=OPSET,
                dynamic_shapes=(free_batch_axes,),  # `forward` has one parameter, which takes all the tensors.
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0][:200]
        raise UserError(f"torch cannot turn {name} into ONNX ({cause}). Use `ensembles predict`.") from error
    assert program is not None
    proto = program.model_proto
    batch_axes = [given.type.tensor_type.shape.dim[0] for given in proto.graph.input]
    if any(axis.dim_value for axis in batch_axes):  # An axis of any size has a name in place of a value.
        raise UserError(
            f"{name} cannot be exported: its code fixes the batch size, as len(x) does and x.shape[0] does not."
        )
    for part in (proto.graph, *proto.graph.node):  # The exporter's notes hold paths on this machine.
        del part.metadata_props[:]
    return proto


def _difference(model: Model, session: Any, probe: Probe) -> float:
    """The largest difference in any output. For numbers it is relative to the target's spread."""
    expected = model.predict(probe.examples)
    names = model.task.arrays
    differences = []
    for name, output in zip(names, session.run(names, probe.feed), strict=True):
        largest = np.abs(output - expected[name]).max()
        differences.append(largest / _unit(model, name, expected))
    return np.max(differences)


def _unit(model: Model, name: str, expected: Predictions) -> float:
    """What a difference in this output is measured against: 1 for shares, and otherwise the target's spread."""
    scale = model.shape.target
    if scale is None or name == "weights":
        return 1.0
    centre = scale.median if scale.bulk else scale.mean
    farthest = np.abs(expected["member_mean"] - centre).max()
    largest_sd = np.sqrt(expected["member_variance"].max())
    spread = max(scale.bulk or scale.sd, farthest, largest_sd)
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
