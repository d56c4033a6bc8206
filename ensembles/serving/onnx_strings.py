"""The ONNX nodes that find each category's slot from its string, as `Category.values` does. torch has no strings."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ensembles.data.readers.column_types import Category
from ensembles.data.readers.schema import Known
from ensembles.data.readers.spellings import SPACE, literal_pattern, spelling_pattern

PATTERN_LENGTH = 40_000
"""RE2 limits the size of one expression, so a longer list of values is cut into several."""

Numbered = Sequence[tuple[int, str]]
"""Patterns of which a string matches one at most, each with its slot counted from 1."""


def take_strings(onnx: Any, graph: Any, categories: Mapping[str, Category], known: Known) -> None:
    """Put the input `categories` in the place of the graph's last input, `slots`."""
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
    numbers = {value: number for number, value in enumerate(known, 1)}
    exact = [(number, literal_pattern(value)) for value, number in numbers.items()]
    respelled = [
        (numbers[value], spelling_pattern(folded, category.keeps_case))
        for folded, value in category.by_fold(known).items()
    ]
    number = nodes.add("Expand", nodes.constant(len(known) + 1), nodes.add("Shape", column))
    for patterns in (respelled, exact):
        if patterns:
            matched = _matched(nodes, column, patterns)
            number = nodes.add("Where", nodes.add("Greater", matched, nodes.constant(0)), matched, number)
    return nodes.add("Sub", number, nodes.constant(1))


def _matched(nodes: _Nodes, column: str, patterns: Numbered) -> str:
    """The number [N, 1] of the pattern that each string matches, or 0.

    A match gives only yes or no. So each binary digit of the number has one expression, with all the patterns in whose
    number that digit is set.
    """
    digits, worth = [], []
    for group in _groups(patterns):
        for digit in range(max(number for number, _ in group).bit_length()):
            chosen = [pattern for number, pattern in group if number >> digit & 1]
            if chosen:
                expression = f"{SPACE}*(?:{'|'.join(chosen)}){SPACE}*"
                digits.append(nodes.add("RegexFullMatch", column, pattern=expression))
                worth.append(1 << digit)
    bits = nodes.add("Cast", nodes.add("Concat", *digits, axis=1), to=nodes.onnx.TensorProto.INT64)
    return nodes.add("ReduceSum", nodes.add("Mul", bits, nodes.constant(worth)), nodes.constant([1]))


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
    yield group
