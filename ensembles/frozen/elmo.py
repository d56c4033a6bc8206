"""ELMo's bidirectional language model (Peters et al. 2018), read from AllenAI's options and HDF5 weights."""

import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from ensembles.core.digest import digest, stamp
from ensembles.core.errors import MissingData, UserError, reading, require
from ensembles.frozen import Pretrained
from ensembles.frozen.features import Encoder
from ensembles.store.atomic import read_json
from ensembles.store.downloads import from_url
from ensembles.store.resources import Resources, Source

URL = "https://s3-us-west-2.amazonaws.com/allennlp/models/elmo"
PREFIX = "elmo_"
RELEASES = {"elmo_1024": "2x4096_512_2048cnn_2xhighway", "elmo_256": "2x1024_128_2048cnn_1xhighway"}
"""The two that SingleEns uses. Any other is called by its files' stem."""
WIDTHS = {"elmo_1024": 1024, "elmo_256": 256}
LAYERS = 3
SENTENCE_START, SENTENCE_END, WORD_START, WORD_END, FILLER = range(256, 261)
"""Character ids beyond those of the bytes."""


class Elmo(Encoder):
    """Every sentence starts from a zero state. AllenNLP carries it from batch to batch, which cannot be cached."""

    def __init__(self, name: str, options_file: Path, weights_file: Path) -> None:
        with reading(options_file):
            options = read_json(options_file)
            cnn, lstm = options["char_cnn"], options["lstm"]
            self.characters, self.filters = cnn["max_characters_per_token"], len(cnn["filters"])
            self.highways, self.activation = cnn["n_highway"], {"relu": F.relu, "tanh": F.tanh}[cnn["activation"]]
            self.cell_clip, self.output_clip = lstm["cell_clip"], lstm["proj_clip"]
            self.skip = lstm["use_skip_connections"]
            if lstm["n_layers"] != LAYERS - 1:
                raise UserError(f"{options_file} describes {lstm['n_layers']} LSTM layers, where ELMo has two.")
            self.size, self.view = (LAYERS, 2 * lstm["projection_dim"]), (digest(options),)
        arrays = _read_weights(weights_file)
        self.weights = {key: torch.from_numpy(array) for key, array in arrays.items()}
        self.reference = Pretrained(name, digest(*arrays.values()), sum(array.size for array in arrays.values()))
        try:
            fits = self.encode([["a"]], torch.device("cpu"))[0].shape[1:] == self.size
        except (KeyError, RuntimeError):
            fits = False
        if not fits:
            raise UserError(f"{weights_file} does not hold the model that {options_file.name} describes.")

    def encode(self, examples: Sequence[Sequence[str]], device: torch.device) -> list[Tensor]:
        """[words, 3, width]: the word vectors, doubled, and both LSTM layers, forward half first."""
        self.weights = {key: tensor.to(device) for key, tensor in self.weights.items()}
        spellings = [
            spelling
            for words in examples
            for spelling in ([SENTENCE_START], *(word.encode(errors="ignore") for word in words), [SENTENCE_END])
        ]
        sentences = self.embed(spellings).split([len(words) + 2 for words in examples])
        forward = self._read(0, sentences)
        backward = self._read(1, [sentence.flip(0) for sentence in sentences])
        return [torch.cat((ahead, back.flip(0)), dim=2)[1:-1] for ahead, back in zip(forward, backward, strict=True)]

    def embed(self, spellings: Sequence[Sequence[int]]) -> Tensor:
        """[N, width / 2] for words given as bytes: convolutions, highway layers and a projection."""
        w = self.weights
        ids = np.full((len(spellings), self.characters), FILLER)
        for row, spelling in zip(ids, spellings, strict=True):
            marked = [WORD_START, *spelling[: self.characters - 2], WORD_END]
            row[: len(marked)] = marked
        characters = w["char_embed"][torch.from_numpy(ids)].transpose(1, 2)
        pooled = [
            F.conv1d(characters, w[f"CNN/W_cnn_{i}"][0].permute(2, 1, 0), w[f"CNN/b_cnn_{i}"]).amax(2)
            for i in range(self.filters)
        ]
        x = self.activation(torch.cat(pooled, dim=1))
        for layer in (f"CNN_high_{i}" for i in range(self.highways)):
            # In spite of its name, the carry gate is the share of the transformed input.
            gate = (x @ w[f"{layer}/W_carry"] + w[f"{layer}/b_carry"]).sigmoid()
            x = x.lerp((x @ w[f"{layer}/W_transform"] + w[f"{layer}/b_transform"]).relu(), gate)
        return x @ w["CNN_proj/W_proj"] + w["CNN_proj/b_proj"]

    def _read(self, direction: int, sentences: Sequence[Tensor]) -> list[Tensor]:
        """[length, 3, width / 2] for each sentence, read from its first row on."""
        words = pad_sequence(list(sentences), batch_first=True)
        first = self._lstm(f"RNN_{direction}/RNN/MultiRNNCell/Cell0/LSTMCell", words)
        second = self._lstm(f"RNN_{direction}/RNN/MultiRNNCell/Cell1/LSTMCell", first)
        layers = torch.stack((words, first, second + first if self.skip else second), dim=2)
        return [rows[: len(sentence)] for rows, sentence in zip(layers, sentences, strict=True)]

    def _lstm(self, cell: str, x: Tensor) -> Tensor:
        """torch's LSTM will not do, because here the clipped values are the recurrent state."""
        from_input, from_state = self.weights[f"{cell}/W_0"].chunk(2)
        projection = self.weights[f"{cell}/W_P_0"]
        c, h, outputs = x.new_zeros(len(x), len(projection)), torch.zeros_like(x[:, 0]), []
        for gates in (x @ from_input + self.weights[f"{cell}/B"]).unbind(1):
            i, j, f, o = gates.addmm(h, from_state).chunk(4, dim=1)
            c = ((f + 1).sigmoid() * c + i.sigmoid() * j.tanh()).clamp(-self.cell_clip, self.cell_clip)
            h = ((o.sigmoid() * c.tanh()) @ projection).clamp(-self.output_clip, self.output_clip)
            outputs.append(h)
        return torch.stack(outputs, dim=1)


def load_elmo(name: str, width: int, resources: Resources) -> Elmo:
    release = RELEASES.get(name, name.removeprefix(PREFIX))
    if not re.fullmatch(r"[\w.-]+", release):  # It becomes part of a path and of a URL, and a stored run may name it.
        raise UserError(f"The encoder {name} is no ELMo. Name one by its files' stem, without a folder.")
    files = [f"{PREFIX}{release}_options.json", f"{PREFIX}{release}_weights.hdf5"]

    def download(folder: Path) -> None:
        for file in files:
            from_url(f"{URL}/{release}/{file}", file, "sha256:")(folder)  # We know of no checksum for them.

    try:
        options, weights = resources.find(Source("elmo", [files], f"{URL}/{release}/", download))
    except MissingData as error:
        message = f"{error} backbone.encoder=google-bert/bert-base-cased can take ELMo's place."
        raise MissingData(message, "ELMo's weights", error.downloadable) from error
    elmo = _load(name, options, weights, stamp(options, weights))
    if elmo.size[1] != width:
        raise UserError(f"{name} has width {elmo.size[1]}, not {width}. Set backbone.encoder_width={elmo.size[1]}.")
    return elmo


@lru_cache(maxsize=1)
def _load(name: str, options: Path, weights: Path, version: str) -> Elmo:
    return Elmo(name, options, weights)


def _read_weights(path: Path) -> dict[str, np.ndarray]:
    h5py = require("h5py", "text")
    with reading(path), h5py.File(path) as file:
        keys: list[str] = []
        file.visit(keys.append)
        return {key: file[key][()].astype(np.float32) for key in sorted(keys) if isinstance(file[key], h5py.Dataset)}
