"""The ONNX nodes that find each category's slot from its string, as `Category.values` does. torch has no strings."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ensembles.data.readers.column_types import Category
from ensembles.data.readers.schema import Known
from ensembles.data.readers.spellings import SPACE, literal_pattern, spelling_pattern

ML_DOMAIN = "ai.onnx.ml"
ML_OPSET = 2
PATTERN_LENGTH = 8000
"""RE2 is quick only on an expression of limited size, so a longer list of values is cut into several."""

Numbered = Sequence[tuple[int, str]]
"""Patterns of which a string matches one at most, each with its slot."""


def take_strings(onnx: Any, model: Any, categories: Mapping[str, Category], known: Known) -> None:
    """Put the input `categories` in the place of the model's last input, `slots`."""
    graph = model.graph
    model.opset_import.append(onnx.helper.make_opsetid(ML_DOMAIN, ML_OPSET))
    nodes = _Nodes(onnx)
    columns = [f"categories/{position}" for position in range(len(known))]
    nodes.made.append(onnx.helper.make_node("Split", ["categories"], columns, axis=1, num_outputs=len(columns)))
    slots = [
        _slot(nodes, column, categories[name], values)
        for column, (name, values) in zip(columns, known.items(), strict=True)
    ]
    nodes.made.append(onnx.helper.make_node("Concat", slots, ["slots"], axis=1))

    traced = list(graph.node)
    del graph.node[:]
    graph.node.extend([*nodes.made, *traced])
    graph.input[-1].name = "categories"
    graph.input[-1].type.tensor_type.elem_type = onnx.TensorProto.STRING


class _Nodes:
    def __init__(self, onnx: Any) -> None:
        self.onnx = onnx
        self.made: list[Any] = []

    def add(self, operator: str, *inputs: str, **attributes: Any) -> str:
        """Returns the name of the new node's output."""
        output = f"slots/{len(self.made)}"
        self.made.append(self.onnx.helper.make_node(operator, inputs, [output], **attributes))
        return output

    def constant(self, values: int | Sequence[int]) -> str:
        return self.add("Constant", value=self.onnx.numpy_helper.from_array(np.array(values, np.int64)))


def _slot(nodes: _Nodes, column: str, category: Category, known: Sequence[str]) -> str:
    """The slot [N, 1] of the value itself, or else of the one that it spells otherwise, or else the last."""
    unknown = len(known)
    if not known:
        return nodes.add("Expand", nodes.constant(unknown), nodes.add("Shape", column))
    slots = {value: slot for slot, value in enumerate(known)}
    table = {"keys_strings": known, "values_int64s": range(len(known)), "default_int64": unknown}
    found = nodes.add("LabelEncoder", column, domain=ML_DOMAIN, **table)

    # Matching is far slower than looking up, so only the strings that were not found go on.
    is_unknown = nodes.add("Equal", found, nodes.constant(unknown))
    places = nodes.add("Transpose", nodes.add("NonZero", is_unknown))
    others = nodes.add("GatherND", column, places)
    padded = [(slot, literal_pattern(value)) for value, slot in slots.items()]
    respelled = [
        (slots[value], spelling_pattern(folded, category.keeps_case))
        for folded, value in category.by_fold(known).items()
    ]
    matched = nodes.add("GatherND", found, places)
    for patterns in (respelled, padded):  # Where both match, the later one holds.
        for group in _groups(patterns):
            position = _position(nodes, others, [pattern for _, pattern in group])
            slot_of_position = nodes.constant([unknown, *(slot for slot, _ in group)])
            slot = nodes.add("Gather", slot_of_position, position)
            has_match = nodes.add("Greater", position, nodes.constant(0))
            matched = nodes.add("Where", has_match, slot, matched)
    return nodes.add("ScatterND", found, places, matched)


def _position(nodes: _Nodes, strings: str, patterns: Sequence[str]) -> str:
    """The position of the pattern that each string matches, counted from 1, or else 0.

    A match gives only yes or no. So each binary digit of the position has one expression, with all the patterns in
    whose position that digit is set.
    """
    position = nodes.constant(0)
    for digit in range(len(patterns).bit_length()):
        bit = 1 << digit
        chosen = "|".join(pattern for number, pattern in enumerate(patterns, 1) if number & bit)
        is_match = nodes.add("RegexFullMatch", strings, pattern=f"{SPACE}*(?:{chosen}){SPACE}*")
        with_bit = nodes.add("Add", position, nodes.constant(bit))
        position = nodes.add("Where", is_match, with_bit, position)
    return position


def _groups(patterns: Numbered) -> Iterator[Numbered]:
    group: list[tuple[int, str]] = []
    length = 0
    for number, pattern in patterns:
        if group and length + len(pattern) > PATTERN_LENGTH:
            yield group
            group = []
            length = 0
        group.append((number, pattern))
        length += len(pattern)
    if group:
        yield group
