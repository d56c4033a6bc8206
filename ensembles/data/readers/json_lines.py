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
        first_line = next(filter(str.strip, stream_lines(path, encoding)), "")
        return isinstance(json.loads(first_line), dict)
    return False


def json_columns(path: Path, encoding: str) -> list[str]:
    """Every key that any object has."""
    names = dict.fromkeys(name for _, record in _records(path, encoding) for name in record)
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
        cells = [[record.get(name) for name in columns] for record in block.values()]
        yield pd.DataFrame(cells, pd.Index(list(block), name="line"), columns, dtype=object)


def _records(path: Path, encoding: str) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(stream_lines(path, encoding), 1):
        if line.strip():
            try:
                record = json.loads(line)
                json.dumps(record, ensure_ascii=False).encode()  # Half of an escaped pair is no character.
                if not isinstance(record, dict):
                    raise ValueError(f"it is a {type(record).__name__}")
            except (ValueError, RecursionError) as error:
                raise UserError(
                    f"{path}, line {number} is no JSON object ({getattr(error, 'msg', error)}). "
                    "Write one object on each line, or save the table as CSV."
                ) from error
            yield number, record
