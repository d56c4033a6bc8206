"""New examples, from Python, in the form that the model was trained on."""

from collections.abc import Container, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from ensembles.core.errors import UserError
from ensembles.data.images import ImageEncoder
from ensembles.data.own.conll import check_length
from ensembles.data.readers.cells import as_text
from ensembles.data.readers.header import key
from ensembles.data.readers.image_files import Picture, as_pixels, is_deep, load_picture
from ensembles.data.text import as_examples
from ensembles.serving.image_depth import as_picture, check_depth
from ensembles.serving.model import Model
from ensembles.serving.tables import column_names, from_frame

PUNCTUATION = frozenset("\"'“”‘’«»()[]{}.,;:!?¿¡…")


def from_python(model: Model, examples: Any) -> Any:
    kind = model.shape.kind
    if isinstance(examples, str | bytes | Path | Image.Image):
        raise UserError("predict takes several examples, so put a single one in a list. For a file, use predict_file.")
    if kind == "table":
        return _table(model, examples)
    if kind == "text" and len(text_columns(model)) == 2:
        return _pairs(model, examples)
    if isinstance(examples, pd.DataFrame):
        raise UserError("This model does not read tables. Pass the column that holds the examples.")
    if kind == "image":
        return _images(model, examples)
    if kind == "text":
        texts = list(examples)
        if any(isinstance(text, list | tuple) for text in texts):
            raise UserError("This model reads single texts, not pairs. Pass a list of strings.")
        return as_examples(as_text(pd.Series(texts, dtype=object)))
    known = set(model.shape.vocabulary)
    sentences = []
    for sentence in examples:
        if isinstance(sentence, str):
            sentences.append(split_words(sentence, known))
        else:
            sentences.append(list(sentence))
    for number, words in enumerate(sentences, 1):
        check_length(f"Sentence {number}", len(words))
    return sentences


def text_columns(model: Model, given: str | None = None) -> list[str]:
    """The column of a model's texts, or the two of its pairs. `given` is what the user names in their place."""
    trained = model.about.get("text", "text")
    if isinstance(trained, str):
        return [given or trained]
    names = [name.strip() for name in given.split(",")] if given else list(trained)
    if len(names) != 2:
        raise UserError("This model reads pairs of texts. Name both columns, as in --column premise,hypothesis.")
    return names


def _pairs(model: Model, examples: Any) -> list[str]:
    names = text_columns(model)
    remedy = f"Pass a list of pairs, or a data frame with the columns {' and '.join(names)}."
    if isinstance(examples, pd.DataFrame):
        found = []
        for name in names:
            found += [column for column in examples if key(str(column)) == key(name)]
        examples = examples[found].to_numpy()
    pairs = list(examples)
    if not all(isinstance(pair, list | tuple | np.ndarray) and len(pair) == 2 for pair in pairs):
        raise UserError(f"This model reads pairs of texts. {remedy}")
    first = as_text(pd.Series([pair[0] for pair in pairs], dtype=object))
    second = as_text(pd.Series([pair[1] for pair in pairs], dtype=object))
    return as_examples(first, second)


def split_words(sentence: str, vocabulary: Container[str]) -> list[str]:
    """Split at spaces, and part punctuation from a word unless the model knows them together, as in "U.S."."""
    words: list[str] = []
    for word in sentence.split():
        after: list[str] = []
        while _has_outer_punctuation(word) and word.lower() not in vocabulary:
            if word[0] in PUNCTUATION:
                words.append(word[0])
                word = word[1:]
            else:
                after.insert(0, word[-1])
                word = word[:-1]
        words += [word, *after]
    return words


def _has_outer_punctuation(word: str) -> bool:
    return len(word) > 1 and (word[0] in PUNCTUATION or word[-1] in PUNCTUATION)


def image_size(model: Model) -> tuple[int, int, int]:
    assert isinstance(model.preprocessor, ImageEncoder)
    return model.preprocessor.size


def _table(model: Model, examples: Any) -> Any:
    names = column_names(model)
    table = pd.DataFrame(examples)
    lacks_names = not isinstance(examples, pd.DataFrame) and isinstance(table.columns, pd.RangeIndex)
    if names and lacks_names:
        raise UserError("This model finds its columns by name. Pass a data frame, or a list of dictionaries.")
    return from_frame(model, table) if len(table) else table


def _images(model: Model, examples: Iterable[Any]) -> np.ndarray:
    size = image_size(model)
    white = model.conventions.white
    images = []
    may_be_deep = []
    for number, example in enumerate(examples, 1):
        if isinstance(example, str | Path):
            picture = Picture(str(example), Path(example))
            images.append(load_picture(picture, size, white))
            may_be_deep.append(picture)
        elif isinstance(example, Image.Image):
            images.append(as_pixels(example, size, white))
            if is_deep(example):
                may_be_deep.append(as_picture(f"Image {number}", example))
        else:
            images.append(as_pixels(_from_array(example), size, white))
    check_depth(model, may_be_deep)
    return np.array(images)


def _from_array(example: Any) -> Image.Image:
    pixels = np.asarray(example)
    has_image_shape = pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] <= 4)
    if pixels.dtype != np.uint8 or not has_image_shape:
        raise UserError(f"An image must be uint8 [H, W] or [H, W, C], not {pixels.dtype} {list(pixels.shape)}.")
    if pixels.shape[2:] == (1,):
        pixels = pixels[..., 0]  # PIL takes a grey image only without its channel axis.
    return Image.fromarray(pixels)
