import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from ensembles.core.seeding import seeded
from ensembles.methods.meal import Distillation, adversarial_loss, discriminator, similarity_loss
from tests.support import TINY, config, prepared


def test_discriminator_size():
    assert sum(parameter.numel() for parameter in discriminator(10).parameters()) == 73


def test_a_student_equal_to_its_teacher_has_no_gradient():
    logits = torch.tensor([[1.0, -2.0, 0.5]], requires_grad=True)
    similarity_loss(logits, logits.detach()).backward()
    assert logits.grad.abs().max() < 1e-7


def test_the_student_gets_the_judges_gradient_reversed():
    with seeded("meal"):
        judge, student, teacher = discriminator(40), torch.randn(3, 40, requires_grad=True), torch.randn(3, 40)
    targets = torch.tensor([[1.0, 0.0]] * 3 + [[0.0, 1.0]] * 3)
    plain = F.binary_cross_entropy_with_logits(judge(torch.cat((student, teacher))), targets)
    wrt = [student, judge[0].weight]
    expected, got = torch.autograd.grad(plain, wrt), torch.autograd.grad(adversarial_loss(judge, student, teacher), wrt)
    assert expected[0].abs().max() > 0
    torch.testing.assert_close(got, (-expected[0], expected[1]))


def test_distillation_reads_no_label_and_draws_every_frozen_teacher():
    _, ensemble, training = prepared(TINY["image"], "method=meal")
    teachers = [training.setup.member(k).eval() for k in range(3)]
    before, asked = copy.deepcopy([teacher.state_dict() for teacher in teachers]), []
    for k, teacher in enumerate(teachers):
        teacher.register_forward_pre_hook(lambda *_, k=k: asked.append(k))
    objective = Distillation(ensemble.members[0], teachers, 10, 1.0, seed=0).train()
    batch = replace(training.train.batch(np.arange(4)), labels=None)
    for step in range(20):
        objective.loss(batch, step).backward()
    assert len(asked) == 20 and set(asked) == {0, 1, 2}
    torch.testing.assert_close([teacher.state_dict() for teacher in teachers], before, rtol=0, atol=0)
    assert all(parameter.grad is None for teacher in teachers for parameter in teacher.parameters())


def test_the_students_published_schedule():
    settings = config("method=meal dataset=cifar10 backbone=resnet18")
    recipe = settings.method.student_recipe(settings.train)
    assert recipe.epochs == 350
    assert [recipe.rate(epoch, 1) for epoch in (149, 150, 249, 250)] == pytest.approx([0.1, 0.01, 0.01, 0.001])
