"""SingleEns: K virtual models in one network (Kuwabara, Suzuki and Nakayama 2020)."""

from dataclasses import replace
from typing import Any, Literal

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from ensembles.backbones.base import Backbone, Stream
from ensembles.core.errors import UserError
from ensembles.core.examples import Batch, Inputs
from ensembles.core.seeding import seeded
from ensembles.methods.base import ALL_TASKS, Method, Sampling, Setup, Training
from ensembles.methods.shared.one_network import OneNetwork, by_member, copies
from ensembles.training.batches import RotatingBatches
from ensembles.training.stage import Objective

Pairing = Literal["fixed", "none", "shuffled", "noise"]
Place = Literal["embedding", "hidden", "both"]
ADDED_TAG_STD = 0.1
"""A tag's initial spread on tables and images. There it is added to the features, which a large one would drown."""


def shifted(stream: Stream, vector: Tensor) -> Stream:
    """Add each example's vector [B, D] at all of its words or pixels."""
    values = stream.values
    if stream.mask is not None:
        return replace(stream, values=values + vector[:, None])
    pixel_axes = [1] * (values.ndim - 2)
    vector = vector.to(values.dtype).view(*vector.shape, *pixel_axes)
    return replace(stream, values=values + vector)


def tagged(stream: Stream, tag: Tensor, vector: Tensor) -> Stream:
    """Eq. 2: (l_k, e_1 + o_k, ..., e_T + o_k), with one tag and one vector [B, D] per example.

    A row of a table or an image has no place before its first word, so there the tag is added like the vector.
    """
    if stream.mask is None:
        return shifted(stream, tag + vector)
    words = shifted(stream, vector).values
    values = torch.cat((tag[:, None], words), dim=1)
    mask = F.pad(stream.mask, (1, 0), value=True)
    return replace(stream, values=values, mask=mask)


def untagged(stream: Stream) -> Stream:
    if stream.mask is None:
        return stream
    return replace(stream, values=stream.values[:, 1:], mask=stream.mask[:, 1:])


class VirtualMembers(OneNetwork):
    vectors: Tensor

    def __init__(
        self, setup: Setup, count: int, scale: float, pairing: Pairing = "fixed", add_to: Place = "embedding"
    ) -> None:
        member = setup.member(0)
        super().__init__(member, count)
        width = member.network.embedding_width
        if count > width:
            raise UserError(f"K={count} orthogonal vectors do not fit in a width of {width}. Choose K up to {width}.")
        if add_to != "embedding" and member.network.hidden_width != width:
            raise UserError(f"method.add_to={add_to} needs a backbone whose hidden and embedding widths are equal.")
        self.scale = scale
        self.pairing = pairing
        self.add_to = add_to
        self.tags = nn.Embedding(count, width)
        if setup.shape.kind in ("text", "tags"):
            nn.init.normal_(self.tags.weight, std=member.network.embedding_std)  # As large as a word.
        else:
            nn.init.normal_(self.tags.weight, std=ADDED_TAG_STD)
        vectors = nn.init.orthogonal_(torch.empty(count, width), gain=scale)
        self.register_buffer("vectors", vectors)

    def offsets(self, k: Tensor) -> Tensor:
        """The vectors [B, D] that go with the tags k [B]: o_k, or what Table 3 puts in its place."""
        if self.pairing == "shuffled" and self.training:
            partners = torch.randperm(len(self.vectors), device=k.device)
            return self.vectors[partners[k]]
        o = self.vectors[k]
        if self.pairing == "noise" and self.training:
            return self.scale * F.normalize(torch.randn_like(o), dim=1)
        if self.pairing in ("none", "noise"):
            return torch.zeros_like(o)
        return o

    def hidden(self, embedded: Stream, k: Tensor) -> Stream:
        """What the head gets for each example from its virtual member k [B]."""
        o = self.offsets(k)
        at_embedding = torch.zeros_like(o) if self.add_to == "hidden" else o
        stream = tagged(embedded, self.tags(k), at_embedding)
        encoded = self.member.network.encode(stream)
        hidden = untagged(encoded)
        if self.add_to == "embedding":
            return hidden
        return shifted(hidden, o)

    def all_hidden(self, inputs: Inputs) -> Stream:
        """What the head gets from every member, [K * B, ...] in the order of `copies`. The inputs are embedded once."""
        network = self.member.network
        embedded = network.embed(inputs)
        values = copies(embedded.values, self.count)
        mask = None if embedded.mask is None else copies(embedded.mask, self.count)
        context = embedded.context
        # Training keeps the copies, since without them dropout would put its random numbers in other places.
        if self.training or not network.shares_context:
            context = {name: copies(value, self.count) for name, value in context.items()}
        # Not `len`, which would fix the batch size in an exported graph.
        examples = embedded.values.shape[0]
        members = torch.arange(self.count, device=self.vectors.device)
        k = members[:, None].expand(-1, examples).flatten()  # [K * B]: the member of each row.
        return self.hidden(Stream(values, mask, context), k)

    def logits(self, inputs: Inputs) -> Tensor:
        scores = self.member.network.head(self.all_hidden(inputs))
        return by_member(scores, self.count)


class InflatedLoss(Objective):
    """The single model's loss, where each example is seen by the virtual member of its subset."""

    def __init__(self, ensemble: VirtualMembers) -> None:
        super().__init__()
        self.ensemble = ensemble

    def loss(self, batch: Batch, step: int) -> Tensor:
        assert batch.subset is not None
        member = self.ensemble.member
        embedded = member.network.embed(batch.inputs)
        hidden = self.ensemble.hidden(embedded, batch.subset)
        scores = member.network.head(hidden)
        return member.likelihood.loss(scores, batch.labels, batch.inputs).mean()


class SingleEns(Method[VirtualMembers]):
    revision = 2
    tasks = ALL_TASKS

    K: PositiveInt
    scale: PositiveFloat
    """The length of each orthogonal vector."""
    sampling: Sampling
    """How each of the K subsets of the inflated training set is drawn."""
    vectors: Pairing = "fixed"
    """Table 3. none: tags only. shuffled: a new pairing of tags and vectors at every training step. noise: a new
    random vector for every training example, and none when predicting."""
    add_to: Place = "embedding"
    """Table 4. The tag is attached in all three cases."""

    def identity(self) -> dict[str, Any]:
        unused = ("scale", "add_to") if self.vectors == "none" else ()
        return {name: value for name, value in super().identity().items() if name not in unused}

    def backbone(self, given: Backbone) -> Backbone:
        given.require_features(self.name, "adds vectors to a network's first features")
        return given

    def build(self, setup: Setup) -> VirtualMembers:
        with seeded(setup.seed, "tags"):
            return VirtualMembers(setup, self.K, self.scale, self.vectors, self.add_to)

    def fit(self, ensemble: VirtualMembers, training: Training) -> None:
        """K epochs of the single model's length make one pass over the inflated training set."""
        subsets = [training.sample(self.sampling, k) for k in range(self.K)]
        key = (training.setup.seed, 0)  # The single model's random stream.
        inflated = RotatingBatches(training.train, training.recipe.batch_size, key, subsets)
        training.fit("virtual", InflatedLoss(ensemble), ensemble, batches=inflated)
