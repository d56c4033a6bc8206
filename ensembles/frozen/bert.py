"""BERT (Devlin et al. 2019), or any Hugging Face encoder of its kind, as a source of frozen features."""

import json
import re
from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import chain
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from ensembles.core.console import say
from ensembles.core.digest import digest, stamp
from ensembles.core.errors import MissingData, UserError, reading, require
from ensembles.core.examples import PAIR_SEPARATOR
from ensembles.core.seeding import seeded
from ensembles.frozen import Pretrained
from ensembles.frozen.features import Encoder
from ensembles.store.downloads import CONNECT_SECONDS
from ensembles.store.resources import Resources

WIDTHS = {
    "google-bert/bert-large-uncased": 1024,
    "google-bert/bert-large-cased": 1024,
    "google-bert/bert-base-uncased": 768,
    "google-bert/bert-base-cased": 768,
    "google/bert_uncased_L-2_H-128_A-2": 128,
}
"""A network is built without reading any file, so it has to be told the width of any other encoder."""
FILES = (
    ("config.json",),
    ("model.safetensors", "pytorch_model.bin", "model.safetensors.index.json"),
    ("tokenizer.json", "vocab.txt", "vocab.json", "spm.model", "spiece.model", "sentencepiece.bpe.model"),
)
"""A model's folder needs one file of each group."""
CAPITALISED_SHARE = 0.01
"""A vocabulary is cased if at least this share of it is capitalised words."""
MARKS = 2
"""[CLS] and [SEP], which stand around every text's pieces."""


class Bert:
    """An encoder's folder. Its checksum and sizes are cached, so a run with cached features never loads its weights."""

    def __init__(self, name: str, folder: Path, resources: Resources) -> None:
        self.folder = folder
        key = digest(stamp(folder), "casing")
        facts = resources.arrays("encoders", key, self._describe)
        self.reference = Pretrained(
            name,
            checksum=str(facts["checksum"]),
            parameters=int(facts["parameters"]),
            released_checksum=str(facts["released"]),
        )
        self.width = int(facts["width"])
        self.depth = int(facts["depth"])
        self.max_pieces = int(facts["max_pieces"])
        self.casing = ("cased",) if facts["cased"] else ()
        """It is part of an encoder's view, since the same weights give other features for lower-cased text."""

    @cached_property
    def tokenizer(self) -> Any:
        """A tokenizer that cuts a text's first word as it would any other, so that it suits single words too."""
        return self._tokenizer(add_prefix_space=True, **self._casing_settings)

    @cached_property
    def text_tokenizer(self) -> Any:
        """The tokenizer as the model's authors made it."""
        return self._tokenizer(**self._casing_settings)

    @property
    def _casing_settings(self) -> dict[str, bool]:
        if self._is_cased_without_saying:
            return {"do_lower_case": False}
        return {}

    @cached_property
    def _is_cased_without_saying(self) -> bool:
        """Whether the vocabulary is cased, and no setting keeps the tokenizer from lower-casing, as is its default."""
        settings = self.folder / "tokenizer_config.json"
        with reading(settings):
            if settings.exists() and "do_lower_case" in json.loads(settings.read_bytes()):
                return False
        return _lowers_cased_vocabulary(self._tokenizer())

    def _tokenizer(self, **settings: bool) -> Any:
        with reading(self.folder):
            return _from_pretrained("AutoTokenizer", self.folder, **settings)

    @property
    def module(self) -> Any:
        """The encoder without its pooler."""
        module, _ = self._loaded
        return module

    @property
    def pooler(self) -> nn.Linear | None:
        """The linear layer over [CLS], if one was pretrained."""
        _, pooler = self._loaded
        return pooler

    @cached_property
    def _loaded(self) -> tuple[Any, nn.Linear | None]:
        with reading(self.folder), seeded("bert"):
            module, report = _from_pretrained("AutoModel", self.folder, output_loading_info=True)
            missing = sorted(key for key in report["missing_keys"] if not key.startswith("pooler."))
            if missing:
                raise ValueError(f"its weights lack {missing[0]}")
        module.float().eval().requires_grad_(False)
        pooler = None
        if getattr(module, "pooler", None) is not None:
            if not report["missing_keys"]:  # Only the pooler's can be missing here, and it would then be random.
                pooler = getattr(module.pooler, "dense", module.pooler)  # ALBERT's is the layer itself.
            module.pooler = None
        return module, pooler

    def read(self, pieces: Sequence[Sequence[int]], device: torch.device, keep_layers: bool = False) -> Any:
        """The model's output for [CLS], the pieces and [SEP]."""
        tokenizer = self.tokenizer
        rows = [torch.tensor([tokenizer.cls_token_id, *row, tokenizer.sep_token_id]) for row in pieces]
        ids = pad_sequence(rows, batch_first=True, padding_value=tokenizer.pad_token_id).to(device)
        mask = pad_sequence([torch.ones_like(row) for row in rows], batch_first=True).to(device)
        self.module.to(device)
        return self.module(input_ids=ids, attention_mask=mask, output_hidden_states=keep_layers)

    def _describe(self) -> dict[str, np.ndarray]:
        config = self.module.config
        weights = [parameter.numpy() for parameter in self.module.parameters()]
        if None in (self.tokenizer.cls_token_id, self.tokenizer.sep_token_id, self.tokenizer.pad_token_id):
            raise UserError(f"{self.folder} is not an encoder of BERT's kind: it lacks [CLS], [SEP] or [PAD].")

        # The same weights give other features if capitals are treated otherwise, so unusual casing joins the checksum.
        plain_checksum = digest(self.tokenizer.get_vocab(), *weights)
        released_checksum = ""
        if _lowers_cased_vocabulary(self.tokenizer):
            checksum = digest(plain_checksum, "lower-cased")
            released_checksum = plain_checksum
        elif self._is_cased_without_saying:
            checksum = digest(plain_checksum, "capitals kept")
        else:
            checksum = plain_checksum
        facts = {
            "checksum": checksum,
            "released": released_checksum,
            "cased": not getattr(self.tokenizer, "do_lower_case", False),
            "parameters": sum(array.size for array in weights),
            "width": config.hidden_size,
            "depth": config.num_hidden_layers,
            "max_pieces": min(config.max_position_embeddings, self.tokenizer.model_max_length),
        }
        return {name: np.array(value) for name, value in facts.items()}


def _lowers_cased_vocabulary(tokenizer: Any) -> bool:
    """Whether a tokenizer lower-cases text although its vocabulary is cased."""
    vocabulary = tokenizer.get_vocab()
    capitalised = sum(bool(re.fullmatch("[A-Z][a-z]+", piece)) for piece in vocabulary)
    return getattr(tokenizer, "do_lower_case", False) and capitalised >= CAPITALISED_SHARE * len(vocabulary)


class PieceEncoder(Encoder):
    """The last layer at every piece of a text, [CLS] and [SEP] included. A long text is cut to its first pieces."""

    def __init__(self, bert: Bert, max_pieces: int) -> None:
        self.bert = bert
        self.max_pieces = min(max_pieces, bert.max_pieces)
        self.reference = bert.reference
        self.size = (bert.width,)
        self.view = ("pieces", self.max_pieces, *bert.casing)

    def lengths(self, examples: Sequence[str]) -> np.ndarray:
        return np.array([len(pieces) + MARKS for pieces in self._pieces(examples)])

    def encode(self, examples: Sequence[str], device: torch.device) -> list[Tensor]:
        pieces = self._pieces(examples)
        last = self.bert.read(pieces, device).last_hidden_state
        return [states[: len(row) + MARKS] for states, row in zip(last, pieces, strict=True)]

    def _pieces(self, texts: Sequence[str]) -> list[list[int]]:
        tokenizer = self.bert.tokenizer
        limit = self.max_pieces - MARKS
        texts = [text.replace(PAIR_SEPARATOR, f" {tokenizer.sep_token} ") for text in texts]
        return tokenizer(texts, add_special_tokens=False, truncation=True, max_length=limit).input_ids


WordPieces = list[int]
"""The ids of one word's pieces."""


def _joined(words: Sequence[WordPieces]) -> list[int]:
    return list(chain.from_iterable(words))


class WordEncoder(Encoder):
    """The mean of each word's pieces, in `layers` evenly spaced layers that end with the last.

    Every word gets a vector: one without pieces is read as [UNK], and a long sentence is read in several windows.
    """

    def __init__(self, bert: Bert, layers: int) -> None:
        self.bert = bert
        self.layers = [bert.depth * (layer + 1) // layers for layer in range(layers)]
        self.reference = bert.reference
        self.size = (layers, bert.width)
        self.view = ("words", *self.layers, *bert.casing)

    def costs(self, examples: Sequence[Sequence[str]]) -> np.ndarray:
        return np.array([len(_joined(words)) + MARKS for words in self._pieces(examples)])

    def encode(self, examples: Sequence[Sequence[str]], device: torch.device) -> list[Tensor]:
        windows = []
        for words in self._pieces(examples):
            windows += self._windows(words)
        pieces = [_joined(window) for window in windows]
        states = self.bert.read(pieces, device, keep_layers=True).hidden_states
        chosen = torch.stack([states[layer] for layer in self.layers], dim=2)  # [windows, pieces, layers, width]
        means = []
        for vectors, window in zip(chosen, windows, strict=True):
            counts = [len(word) for word in window]
            piece_vectors = vectors[1 : 1 + sum(counts)]  # Without [CLS], [SEP] and the padding.
            means += [word.mean(0) for word in piece_vectors.split(counts)]
        sentence_lengths = [len(words) for words in examples]
        word_vectors = torch.stack(means)  # [words, layers, width]
        return list(word_vectors.split(sentence_lengths))

    def _pieces(self, sentences: Sequence[Sequence[str]]) -> list[list[WordPieces]]:
        tokenizer = self.bert.tokenizer
        distinct = list(set(chain.from_iterable(sentences)))
        limit = self.bert.max_pieces - MARKS
        tokenized = tokenizer(distinct, add_special_tokens=False, truncation=True, max_length=limit)
        pieces_of = {}
        for word, ids in zip(distinct, tokenized.input_ids, strict=True):
            pieces_of[word] = ids or [tokenizer.unk_token_id]
        return [[pieces_of[word] for word in words] for words in sentences]

    def _windows(self, words: list[WordPieces]) -> list[list[WordPieces]]:
        """A sentence, cut between its words into stretches that the model can read at once."""
        windows: list[list[WordPieces]] = []
        room = 0
        for word in words:
            if len(word) > room:
                windows.append([])
                room = self.bert.max_pieces - MARKS
            windows[-1].append(word)
            room -= len(word)
        return windows


def find_model(name: str, resources: Resources) -> Path:
    """The folder `<data_dir>/pretrained/<the name's last part>/`, else the Hugging Face cache's, else a download."""
    local = resources.data_dir / "pretrained" / PureWindowsPath(name).name  # Either slash ends a folder's name.
    if _is_complete(local):
        return local
    return _from_hub(name, local, resources.may_download())


def load_bert(name: str, width: int, resources: Resources) -> Bert:
    folder = find_model(name, resources)
    bert = _load(name, folder, stamp(folder), resources)
    if bert.width != width:
        raise UserError(f"{name} has width {bert.width}, not {width}. Set backbone.encoder_width={bert.width}.")
    return bert


@lru_cache(maxsize=1)
def _load(name: str, folder: Path, version: str, resources: Resources) -> Bert:
    """`version` is there for the cache alone, so that a folder that has changed is read again."""
    return Bert(name, folder, resources)


def quiet_transformers() -> Any:
    transformers = require("transformers", "text")
    transformers.logging.set_verbosity_error()  # It would list the weights of the unused pre-training heads.
    transformers.logging.disable_progress_bar()
    return transformers


def _from_pretrained(loader: str, model: str | Path, **options: Any) -> Any:
    """Load with one of transformers' Auto classes. Left to itself, it would offer to run a model's own code."""
    try:
        auto_class = getattr(quiet_transformers(), loader)
        return auto_class.from_pretrained(model, trust_remote_code=False, **options)
    except ValueError as error:
        if "trust_remote_code" not in str(error):
            raise
        raise UserError(
            f"The encoder {model} needs code of its own, which is never run. "
            "Only architectures that are built into transformers can be used."
        ) from error


def lacking_files(folder: Path) -> list[str]:
    """What a model's folder lacks. Each group of `FILES` is named by its first, which is the usual one."""
    lacking = []
    for group in FILES:
        if not any((folder / file).exists() for file in group):
            lacking.append(group[0])
    return lacking


def _is_complete(folder: Path) -> bool:
    return not lacking_files(folder)


def _from_hub(name: str, local: Path, download: bool) -> Path:
    import huggingface_hub as hub

    remedy = (
        f"Put config.json, model.safetensors and the tokenizer's files (vocab.txt for BERT) in {local.absolute()} "
        f"(from https://huggingface.co/{name}), or set data_dir."
    )
    try:
        config = hub.try_to_load_from_cache(name, "config.json")
        if isinstance(config, str) and _is_complete(Path(config).parent):
            return Path(config).parent
        if not download:
            raise MissingData(f"The encoder {name} was not found.\n{remedy}", name, downloadable=True)
        # transformers retries for minutes when the hub cannot be reached, so ask once before starting it.
        hub.get_hf_file_metadata(hub.hf_hub_url(name, "config.json"), timeout=CONNECT_SECONDS)
        say(f"Downloading {name} from the Hugging Face hub")
        _from_pretrained("AutoTokenizer", name)
        _from_pretrained("AutoModel", name)
        return Path(hub.hf_hub_download(name, "config.json")).parent
    except UserError:
        raise
    except Exception as error:
        problem = f"The encoder {name} was not found, and its download failed ({type(error).__name__})."
        raise MissingData(f"{problem}\n{remedy}", name) from error
