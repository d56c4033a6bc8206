"""A Hugging Face encoder to fine-tune: its architecture and its tokenizer as plain data, and its first weights."""

import json
import string
from collections.abc import Mapping
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pydantic import Field

from ensembles.core.component import Options
from ensembles.core.digest import digest, stamp
from ensembles.core.errors import UserError, reading, require
from ensembles.core.seeding import seeded
from ensembles.frozen import Pretrained
from ensembles.frozen.bert import Bert, find_model, lacking_files, quiet_transformers
from ensembles.store.resources import Resources

MODEL_TYPES = (
    *("albert", "bert", "camembert", "deberta", "deberta-v2", "distilbert", "electra", "ernie", "megatron-bert"),
    *("modernbert", "mpnet", "rembert", "roberta", "xlm-roberta"),
)
"""Only these are built: a stored run may come from anyone, and some other architectures fetch code or weights."""
UNDECLARED_SETTINGS = (
    *("pad_token_id", "position_embedding_type", "embedding_size", "attention_head_size", "talking_head"),
    *("conv_act", "conv_groups", "conv_kernel_size", "norm_rel_ebd", "position_buckets", "share_att_key"),
)
"""These shape a network although its configuration's class may not declare them. Most are DeBERTa's."""
DESCRIBING_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "merges.txt")
SPARE_POSITIONS = 3
"""RoBERTa never uses its first two positions, and SingleEns needs one for its tag."""
FEWEST_PIECES = 5
"""RoBERTa marks a pair with four special tokens."""


class Blueprint(Options):
    """All of an encoder but its weights. A run stores this, and so needs none of the encoder's files to predict."""

    architecture: dict[str, Any]
    """The settings of its `config.json`."""
    tokenizer: str
    """The whole tokenizer, in the JSON format of the tokenizers library."""
    unknown_id: int
    """The piece that stands for a word for which the tokenizer gives no pieces."""
    max_pieces: int = Field(ge=FEWEST_PIECES)
    """The most pieces that the encoder reads at once, special tokens included."""


def build_encoder(architecture: Mapping[str, Any]) -> Any:
    """A newly initialised encoder without a pooler. This reads no file."""
    transformers = quiet_transformers()
    config = transformers.AutoConfig.for_model(**_network_settings(architecture))
    encoder = transformers.AutoModel.from_config(config, trust_remote_code=False)
    if hasattr(encoder, "pooler"):
        encoder.pooler = None
    return encoder


def _network_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that shape the network. Others could name code to run, such as an attention kernel on the hub."""
    model_type = settings.get("model_type")
    if model_type not in MODEL_TYPES:
        raise UserError(f"backbone=hf cannot use a model of type {model_type}. Choose from: {', '.join(MODEL_TYPES)}.")
    transformers = quiet_transformers()
    declared = transformers.AutoConfig.for_model(model_type).to_dict().keys()
    common = transformers.PretrainedConfig().to_dict().keys()
    allowed = {"model_type", *(declared - common), *UNDECLARED_SETTINGS}
    return {name: value for name, value in settings.items() if name in allowed}


class Checkpoint:
    """A pretrained encoder's folder."""

    def __init__(self, name: str, folder: Path, resources: Resources) -> None:
        with reading(folder / "config.json"):
            settings = json.loads((folder / "config.json").read_bytes())
            _network_settings(settings)  # This refuses an unknown type of model, before any weight is loaded.
        self.name = name
        self.bert = Bert(name, folder, resources)
        key = digest(stamp(folder), "fine-tuning")
        facts = resources.arrays("encoders", key, self._describe)
        # All its weights are trained further, so none counts as frozen.
        self.reference = Pretrained(name, str(facts["checksum"]), parameters=0)

    @cached_property
    def architecture(self) -> dict[str, Any]:
        all_settings = self.bert.module.config.to_json_string(use_diff=False)
        return _network_settings(json.loads(all_settings))

    def blueprint(self, max_pieces: int) -> Blueprint:
        tokenizer = self.bert.text_tokenizer
        return Blueprint(
            architecture=self.architecture,
            tokenizer=tokenizer.backend_tokenizer.to_str(),
            unknown_id=tokenizer.unk_token_id,
            max_pieces=min(max_pieces, self.bert.module.config.max_position_embeddings - SPARE_POSITIONS),
        )

    def _describe(self) -> dict[str, np.ndarray]:
        self._check_tokenizer()
        self._check_architecture()
        pooler = self.bert.pooler
        weights = []
        if pooler is not None:
            weights = [parameter.detach().numpy() for parameter in pooler.parameters()]
        paths = [self.bert.folder / name for name in DESCRIBING_FILES]
        files = [np.frombuffer(path.read_bytes(), np.uint8) for path in paths if path.exists()]
        checksum = digest(self.bert.reference.checksum, *weights, *files)
        return {"checksum": np.array(checksum)}

    def _check_tokenizer(self) -> None:
        tokenizer = self.bert.text_tokenizer
        embeddings = self.bert.module.get_input_embeddings().num_embeddings
        if not tokenizer.is_fast:
            raise UserError(f"A run cannot store the tokenizer of {self.name}, which has no form as a tokenizer.json.")
        if tokenizer("").input_ids != [tokenizer.cls_token_id, tokenizer.sep_token_id]:
            raise UserError(f"The tokenizer of {self.name} does not put a text between [CLS] and [SEP], or their like.")
        if len(tokenizer) > embeddings:
            raise UserError(
                f"The tokenizer of {self.name} has {len(tokenizer):,} pieces, and its model has {embeddings:,}. "
                "Save the model with its own tokenizer."
            )

    @torch.no_grad()
    def _check_architecture(self) -> None:
        """Refuse a model that gives other outputs once it is rebuilt from the settings that a run stores."""
        original = self.bert.module
        ids = torch.tensor([self.bert.text_tokenizer("the cat sat").input_ids])
        with reading(self.bert.folder), seeded("trial"):
            rebuilt = build_encoder(self.architecture).eval()
            rebuilt.load_state_dict(original.state_dict())
            embedding = rebuilt.get_input_embeddings()
            found = rebuilt(inputs_embeds=embedding(ids)).last_hidden_state
            expected = original(input_ids=ids).last_hidden_state
            if not torch.allclose(found, expected, atol=1e-3):
                raise ValueError("its config.json has a setting that backbone=hf does not know")


def load_checkpoint(name: str, resources: Resources) -> Checkpoint:
    """`name` is a folder, or else a model that `find_model` can find."""
    folder = Path(name).expanduser()
    if not folder.is_dir():
        # A hub id is "model" or "owner/model".
        is_a_path = folder.is_absolute() or folder.exists() or name.startswith(".") or len(folder.parts) > 2
        if is_a_path:
            raise UserError(f"backbone.model={name} is not a folder. Name the one that holds the model's config.json.")
        folder = find_model(name, resources)
    elif lacking_files(folder):
        # Without its files, transformers would make a tokenizer that knows no word.
        raise UserError(
            f"{folder.absolute()} has no {' and no '.join(lacking_files(folder))}. "
            "Save both the model and its tokenizer there, each with save_pretrained."
        )
    return _load(name, folder, stamp(folder), resources)


@lru_cache(maxsize=1)
def _load(name: str, folder: Path, version: str, resources: Resources) -> Checkpoint:
    """`version` is there for the cache alone, so that a folder that has changed is read again."""
    return Checkpoint(name, folder, resources)


def stand_in_blueprint(max_pieces: int) -> Blueprint:
    """The layers of the smallest published BERT, with characters for pieces."""
    tokenizers = require("tokenizers", "text")
    characters = string.ascii_lowercase + string.digits
    continuations = [f"##{character}" for character in characters]  # The pieces that do not begin a word.
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *characters, *continuations]
    ids = {piece: number for number, piece in enumerate(pieces)}
    architecture = {
        "model_type": "bert",
        "vocab_size": len(pieces),
        "hidden_size": 128,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "intermediate_size": 512,
        "max_position_embeddings": max_pieces + SPARE_POSITIONS,
    }
    tokenizer = tokenizers.BertWordPieceTokenizer(ids).to_str()
    return Blueprint(architecture=architecture, tokenizer=tokenizer, unknown_id=ids["[UNK]"], max_pieces=max_pieces)
