"""Tables with a JSON object on each line."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from ensembles.core.errors import UserError
from ensembles.store.textfiles import stream_lines


def is_json_lines(path: Path, encoding: str | None) -> bool:
    """Whether the file has a JSON suffix, such as .jsonl, or begins with a line that is a JSON object."""
    if re.search(r"\.(jsonl?|ndjson)(\.gz)?$", path.name.lower()):
        return True
    with suppress(ValueError, RecursionError):
        filled_lines = (line for line in stream_lines(path, encoding) if line.strip())
        first_line = next(filled_lines, "")
        return isinstance(json.loads(first_line), dict)
    return False


def json_columns(path: Path, encoding: str) -> list[str]:
    """Every key that any object has."""
    names: dict[str, None] = {}  # Unlike a set, this keeps their order.
    for _, record in _records(path, encoding):
        names |= dict.fromkeys(record)
    if not names:
        raise UserError(f"{path} is empty. If it is truncated or damaged, replace it.")
    return list(names)


def json_frames(path: Path, encoding: str, columns: Sequence[str], rows: int) -> Iterator[pd.DataFrame]:
    """Blocks of rows, indexed by their lines. A key that an object lacks is a missing value."""
    records = _records(path, encoding)
    while True:
        block = dict(islice(records, rows))
        if not block:
            return
        cells = []
        for record in block.values():
            cells.append([record.get(name) for name in columns])
        index = pd.Index(list(block), name="line")
        yield pd.DataFrame(cells, index, columns, dtype=object)


def _records(path: Path, encoding: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each object with the number of its line."""
    for number, line in enumerate(stream_lines(path, encoding), 1):
        if not line.strip():
            continue
        try:
            record = json.loads(line)
            # JSON allows half of a surrogate pair, such as \ud83d, which is no character. Encoding it raises an error.
            json.dumps(record, ensure_ascii=False).encode()
            if not isinstance(record, dict):
                raise ValueError(f"it is a {type(record).__name__}")
        except (ValueError, RecursionError) as error:
            reason = error.msg if isinstance(error, json.JSONDecodeError) else str(error)
            raise UserError(
                f"{path}, line {number} is no JSON object ({reason}). "
                "Write one object on each line, or save the table as CSV."
            ) from error
        yield number, record
