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
"""Our names for the two models that SingleEns uses, with their files' stems. Any other goes by its stem."""
WIDTHS = {"elmo_1024": 1024, "elmo_256": 256}
LAYERS = 3
SENTENCE_START, SENTENCE_END, WORD_START, WORD_END, FILLER = range(256, 261)
"""Character ids beyond those of the bytes."""
FORWARD = 0
BACKWARD = 1
"""The directions' numbers in the weights' names."""
ACTIVATIONS = {"relu": F.relu, "tanh": F.tanh}


class Elmo(Encoder):
    """Every sentence starts from a zero state. AllenNLP carries it from batch to batch, which cannot be cached."""

    def __init__(self, name: str, options_file: Path, weights_file: Path) -> None:
        with reading(options_file):
            options = read_json(options_file)
            cnn = options["char_cnn"]
            lstm = options["lstm"]
            self.max_characters = cnn["max_characters_per_token"]
            self.filters = len(cnn["filters"])
            self.highways = cnn["n_highway"]
            self.activation = ACTIVATIONS[cnn["activation"]]
            self.cell_clip = lstm["cell_clip"]
            self.output_clip = lstm["proj_clip"]
            self.skip = lstm["use_skip_connections"]
            if lstm["n_layers"] != LAYERS - 1:
                raise UserError(f"{options_file} describes {lstm['n_layers']} LSTM layers, where ELMo has two.")
            self.size = (LAYERS, 2 * lstm["projection_dim"])
            self.view = (digest(options),)

        arrays = _read_weights(weights_file)
        self.weights = {key: torch.from_numpy(array) for key, array in arrays.items()}
        parameters = sum(array.size for array in arrays.values())
        self.reference = Pretrained(name, digest(*arrays.values()), parameters)
        if not self._weights_fit_options():
            raise UserError(f"{weights_file} does not hold the model that {options_file.name} describes.")

    def _weights_fit_options(self) -> bool:
        """Encode one word, which fails if a weight is missing or has another shape."""
        try:
            (vectors,) = self.encode([["a"]], torch.device("cpu"))
        except (KeyError, RuntimeError):
            return False
        return vectors.shape[1:] == self.size

    def encode(self, examples: Sequence[Sequence[str]], device: torch.device) -> list[Tensor]:
        """[words, 3, width] for each sentence: the word vectors, and the outputs of the two LSTM layers.

        Each of the three holds the forward direction and then the backward one, so the word vectors come twice.
        """
        self.weights = {key: tensor.to(device) for key, tensor in self.weights.items()}
        spellings: list[Sequence[int]] = []
        for words in examples:
            spellings.append([SENTENCE_START])
            spellings.extend(word.encode(errors="ignore") for word in words)
            spellings.append([SENTENCE_END])
        lengths = [len(words) + 2 for words in examples]  # With the marks for the start and the end.
        sentences = self.embed(spellings).split(lengths)
        reversed_sentences = [sentence.flip(0) for sentence in sentences]
        forward = self._layers(FORWARD, sentences)
        backward = self._layers(BACKWARD, reversed_sentences)

        encoded = []
        for left_to_right, right_to_left in zip(forward, backward, strict=True):
            both = torch.cat((left_to_right, right_to_left.flip(0)), dim=2)
            encoded.append(both[1:-1])  # Without the marks for the sentence's start and end.
        return encoded

    def embed(self, spellings: Sequence[Sequence[int]]) -> Tensor:
        """[N, width / 2] for words given as bytes: convolutions, highway layers and a projection."""
        weights = self.weights
        ids = np.full((len(spellings), self.max_characters), FILLER)
        room = self.max_characters - 2  # Two places go to the marks for the word's start and end.
        for row, spelling in zip(ids, spellings, strict=True):
            marked = [WORD_START, *spelling[:room], WORD_END]
            row[: len(marked)] = marked
        embedded = weights["char_embed"][torch.from_numpy(ids)]  # [N, characters, D]
        characters = embedded.transpose(1, 2)

        pooled = []
        for i in range(self.filters):
            kernel = weights[f"CNN/W_cnn_{i}"][0].permute(2, 1, 0)  # From TensorFlow's order of axes to torch's.
            convolved = F.conv1d(characters, kernel, weights[f"CNN/b_cnn_{i}"])
            pooled.append(convolved.amax(2))
        x = self.activation(torch.cat(pooled, dim=1))

        for i in range(self.highways):
            layer = f"CNN_high_{i}"
            # In spite of its name, the carry gate is the share of the transformed input.
            gate = (x @ weights[f"{layer}/W_carry"] + weights[f"{layer}/b_carry"]).sigmoid()
            transformed = (x @ weights[f"{layer}/W_transform"] + weights[f"{layer}/b_transform"]).relu()
            x = x.lerp(transformed, gate)
        return x @ weights["CNN_proj/W_proj"] + weights["CNN_proj/b_proj"]

    def _layers(self, direction: int, sentences: Sequence[Tensor]) -> list[Tensor]:
        """[length, 3, width / 2] for each sentence, from one direction's LSTMs. The caller reverses it if need be."""
        words = pad_sequence(list(sentences), batch_first=True)
        first = self._lstm(f"RNN_{direction}/RNN/MultiRNNCell/Cell0/LSTMCell", words)
        second = self._lstm(f"RNN_{direction}/RNN/MultiRNNCell/Cell1/LSTMCell", first)
        if self.skip:
            second = second + first
        layers = torch.stack((words, first, second), dim=2)
        return [rows[: len(sentence)] for rows, sentence in zip(layers, sentences, strict=True)]

    def _lstm(self, cell: str, x: Tensor) -> Tensor:
        """torch's LSTM will not do, because here the clipped values are the recurrent state."""
        from_input, from_state = self.weights[f"{cell}/W_0"].chunk(2)
        projection = self.weights[f"{cell}/W_P_0"]
        input_terms = x @ from_input + self.weights[f"{cell}/B"]
        memory = x.new_zeros(len(x), len(projection))
        output = torch.zeros_like(x[:, 0])
        outputs = []
        for input_term in input_terms.unbind(1):
            gates = input_term.addmm(output, from_state)
            input_gate, candidate, forget_gate, output_gate = gates.chunk(4, dim=1)
            # TensorFlow adds 1 to the forget gate, and does not store that in the bias.
            memory = (forget_gate + 1).sigmoid() * memory + input_gate.sigmoid() * candidate.tanh()
            memory = memory.clamp(-self.cell_clip, self.cell_clip)
            output = (output_gate.sigmoid() * memory.tanh()) @ projection
            output = output.clamp(-self.output_clip, self.output_clip)
            outputs.append(output)
        return torch.stack(outputs, dim=1)


def load_elmo(name: str, width: int, resources: Resources) -> Elmo:
    release = RELEASES.get(name, name.removeprefix(PREFIX))
    if not re.fullmatch(r"[\w.-]+", release):  # It becomes part of a path and of a URL, and a stored run may name it.
        raise UserError(f"The encoder {name} is no ELMo. Name one by its files' stem, without a folder.")
    files = [f"{PREFIX}{release}_options.json", f"{PREFIX}{release}_weights.hdf5"]

    def download(folder: Path) -> None:
        for file in files:
            fetch = from_url(f"{URL}/{release}/{file}", file, checksum="sha256:")  # We know of no checksum for them.
            fetch(folder)

    source = Source("elmo", layouts=[files], origin=f"{URL}/{release}/", download=download)
    try:
        options, weights = resources.find(source)
    except MissingData as error:
        message = f"{error} backbone.encoder=google-bert/bert-base-cased can take ELMo's place."
        raise MissingData(message, "ELMo's weights", error.downloadable) from error
    elmo = _load(name, options, weights, stamp(options, weights))
    _, actual_width = elmo.size
    if actual_width != width:
        raise UserError(f"{name} has width {actual_width}, not {width}. Set backbone.encoder_width={actual_width}.")
    return elmo


@lru_cache(maxsize=1)
def _load(name: str, options: Path, weights: Path, version: str) -> Elmo:
    """`version` is there for the cache alone, so that files that have changed are read again."""
    return Elmo(name, options, weights)


def _read_weights(path: Path) -> dict[str, np.ndarray]:
    h5py = require("h5py", "text")
    with reading(path), h5py.File(path) as file:
        keys: list[str] = []
        file.visit(keys.append)
        arrays = {}
        for key in sorted(keys):
            entry = file[key]
            if isinstance(entry, h5py.Dataset):  # The other entries are groups.
                arrays[key] = entry[()].astype(np.float32)  # In h5py, [()] reads the whole array.
        return arrays
