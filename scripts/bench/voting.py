"""A deep ensemble's run as a user of torchensemble would write it: the same network, rows, recipe and validation."""

import contextlib
import io
import logging
import warnings

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset, TensorDataset
from torchvision import transforms

from bench.harness import Sample
from ensembles.core.errors import require
from ensembles.data.base import Data
from ensembles.data.images import ImageEncoder
from ensembles.run import Run
from ensembles.training.stopwatch import timed


class Images(Dataset):
    """A data set that serves images as torchvision's CIFAR10 does: one at a time, through PIL."""

    def __init__(self, images: np.ndarray, labels: Tensor, encoder: ImageEncoder, augment: bool) -> None:
        self.images = images
        self.labels = labels.tolist()
        steps = []
        if augment:
            height_and_width = encoder.size[:2]
            steps += [transforms.RandomCrop(height_and_width, encoder.padding), transforms.RandomHorizontalFlip()]
        steps += [transforms.ToTensor(), transforms.Normalize(encoder.mean, encoder.std)]
        self.transform = transforms.Compose(steps)
        self.classes = sorted(set(self.labels))

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        image = Image.fromarray(self.images[index])
        return self.transform(image), self.labels[index]


def _examples(data: Data, part: str) -> Dataset:
    split = data.splits[part]
    if isinstance(data.preprocessor, ImageEncoder):
        images = data.raw.values[split.rows]
        is_training = part == "train"
        return Images(images, split.labels, data.preprocessor, augment=is_training)
    all_rows = np.arange(len(split))
    features = split.batch(all_rows).inputs["x"]
    return TensorDataset(features.cpu(), split.labels.cpu())


def voting_time(run: Run) -> Sample:
    """Time this run's training with torchensemble's `VotingClassifier`. The recipe's learning rate must be constant."""
    package = require("torchensemble", "bench")
    config = run.config
    recipe = config.train
    data = run.prepare(run.trainer()).data
    device = run.resources.device

    class Estimator(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.network = config.backbone.build(data.shape, len(data.shape.classes))

        def forward(self, x: Tensor) -> Tensor:
            return self.network({"x": x})

    torch.manual_seed(config.seed)
    train = DataLoader(_examples(data, "train"), recipe.batch_size, shuffle=True)
    valid = DataLoader(_examples(data, "valid"), recipe.batch_size)
    model = package.VotingClassifier(estimator=Estimator, n_estimators=config.K, cuda=device.type == "cuda")
    model.logger = logging.getLogger("bench.silent")
    if recipe.optimizer == "sgd":
        model.set_optimizer(
            "SGD", lr=recipe.lr, weight_decay=recipe.weight_decay, momentum=recipe.momentum, nesterov=True
        )
    else:
        model.set_optimizer("Adam", lr=recipe.lr, weight_decay=recipe.weight_decay)
    log_interval = 10**9  # In batches, so it never logs.
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        seconds = timed(lambda: model.fit(train, recipe.epochs, log_interval, valid, save_model=False), device)
    per_cent_right = model.evaluate(valid)
    return Sample(seconds, accuracy=per_cent_right / 100)
