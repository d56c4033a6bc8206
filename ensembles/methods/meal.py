"""MEAL (Shen et al. 2019): K trained teachers distilled into one student, with an adversary on its logits."""

from collections.abc import Sequence
from typing import ClassVar

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from ensembles.core.examples import Batch
from ensembles.core.seeding import derive, seeded
from ensembles.methods.base import Method, Setup, Training
from ensembles.methods.ensemble import Average, Member
from ensembles.methods.search import OPTIMISER_SPACE, LogUniform, SearchSpace
from ensembles.methods.single import train_alone
from ensembles.training.recipe import Recipe
from ensembles.training.stage import Group, Objective

DISCRIMINATOR_LR = 1e-3
STUDENT_MILESTONES = (150 / 350, 250 / 350)


def discriminator(width: int) -> nn.Module:
    half = max(width // 2, 2)
    quarter = max(width // 4, 2)
    return nn.Sequential(
        nn.Linear(width, half),
        nn.ReLU(),
        nn.Linear(half, quarter),
        nn.ReLU(),
        nn.Linear(quarter, 2),  # One score for "student" and one for "teacher".
    )


def similarity_loss(student: Tensor, teacher: Tensor) -> Tensor:
    return F.cross_entropy(student, teacher.softmax(1))


def adversarial_loss(judge: nn.Module, student: Tensor, teacher: Tensor) -> Tensor:
    """The judge learns to tell the two apart. The student gets the reversed gradient, and so learns to confuse it."""
    reversed_student = 2 * student.detach() - student  # The same values, with the opposite gradient.
    # The student's rows have the target [1, 0], and the teacher's [0, 1].
    targets = torch.eye(2, device=student.device).repeat_interleave(len(student), dim=0)
    guesses = judge(torch.cat((reversed_student, teacher)))
    return F.binary_cross_entropy_with_logits(guesses, targets)


class Distillation(Objective):
    """The student's loss against one teacher's logits at each step. It never reads a label."""

    def __init__(self, student: Member, teachers: Sequence[Member], classes: int, weight: float, seed: int) -> None:
        super().__init__()
        self.student = student
        self.weight = weight
        self.seed = seed
        self.teachers = tuple(teachers)  # In a tuple, so they stay in eval mode and out of the checkpoints.
        with seeded(seed, "discriminator"):
            self.judge = discriminator(classes)

    def loss(self, batch: Batch, step: int) -> Tensor:
        k = derive(self.seed, "teacher", step) % len(self.teachers)  # One random teacher at each step.
        with torch.no_grad():
            teacher = self.teachers[k](batch.inputs).float()
        student = self.student(batch.inputs).float()
        return similarity_loss(student, teacher) + self.weight * adversarial_loss(self.judge, student, teacher)

    def groups(self, recipe: Recipe) -> list[Group]:
        judging = recipe.replace(lr=DISCRIMINATOR_LR)
        return [Group(self.student.parameters(), recipe), Group(self.judge.parameters(), judging)]


class Meal(Method[Average]):
    kinds = frozenset({"table", "image"})
    shares_members = True
    search_space: ClassVar[SearchSpace] = {**OPTIMISER_SPACE, "method.adversarial": LogUniform(0.01, 1)}

    K: PositiveInt
    """Teachers."""
    adversarial: NonNegativeFloat
    """The adversarial loss's weight."""
    student_length: PositiveFloat
    """The student's epochs, as a multiple of a teacher's."""

    def build(self, setup: Setup) -> Average:
        return Average([setup.member(self.K)])  # The student. Members 0 to K - 1 are its teachers.

    def student_recipe(self, given: Recipe) -> Recipe:
        epochs = max(round(given.epochs * self.student_length), 1)
        recipe = given.replace(epochs=epochs)
        if given.schedule == "step":
            return recipe.replace(milestones=STUDENT_MILESTONES, decay=0.1)
        return recipe

    def fit(self, ensemble: Average, training: Training) -> None:
        setup = training.setup
        teachers = [setup.member(k) for k in range(self.K)]
        for k, teacher in enumerate(teachers):
            train_alone(teacher, k, training)
        student = ensemble.members[0]
        objective = Distillation(student, teachers, len(setup.shape.classes), self.adversarial, setup.seed)
        training.fit("student", objective, ensemble, stream=self.K, recipe=self.student_recipe(training.recipe))

    def stages(self) -> int:
        return self.K + 1
