"""The whole product on a simulated GPU, which finds tensors on the wrong device. None of this has run on a real one."""

import numpy as np
import pytest
import torch
from bench import gpu_check

import ensembles
from ensembles.estimator import EnsembleClassifier
from ensembles.serving.model import load_model
from tests.support import TINY, interrupt, methods_for, run
from tests.text_support import SMALL

BOARD = "dataset=checkerboard dataset.limit=64 train.epochs=1 seed=0 device=cuda"
NUMBERS = "dataset=yacht dataset.stand_in=true dataset.valid_share=0.1"
STAND_IN = "dataset.stand_in=true dataset.limit=32"
RUNS = [f"{TINY[kind]} method={method}" for kind in ("table", "image") for method in methods_for(kind)]
# Transformers are slow here, so sequences get the methods that take nothing else, and three others.
ON_SEQUENCES = (set(methods_for("text")) - set(methods_for("table"))) | {"deep_ensemble", "sane", "swa"}
for kind in ("text", "tags"):
    RUNS += [f"{TINY[kind]} method={method}" for method in methods_for(kind) if method in ON_SEQUENCES]
RUNS += [f"{NUMBERS} method={method}" for method in methods_for("table", task="regression")]
RUNS += [f"{data} method=blend method.among=[single,deep_ensemble]" for data in (TINY["image"], TINY["text"], NUMBERS)]
RUNS += [
    f"{TINY['image']} method=sane gate_encoder.name=resnet18 dataset.stand_in=true",
    f"{TINY['table']} method=sane plain=true train.class_weight=balanced train.threshold=f1 train.averaging=0.1",
    f"dataset=blastchar {STAND_IN} method=deep_ensemble backbone.embedding=4",
    f"dataset=rotten {STAND_IN} method=single_ens backbone=tfm_bert {SMALL}",
    f"dataset=rotten {STAND_IN} method=single_ens backbone=tfm_glove {SMALL}",
    f"dataset=conll2003 {STAND_IN} method=single_ens backbone=tfm_elmo {SMALL}",
]
ENCODER = "backbone=hf backbone.max_pieces=16 dataset.stand_in=true dataset.limit=16"
RUNS += [f"dataset=rotten {ENCODER} method={method}" for method in ("sane", "single_ens", "mc_dropout")]
RUNS += [f"dataset=conll2003 {ENCODER} method={method}" for method in ("deep_ensemble", "single_ens", "mc_dropout")]


def test_the_simulation_keeps_to_cudas_rules(gpu):
    here, there = torch.ones(3), torch.ones(3, device="cuda")
    layer = torch.nn.Linear(3, 1).to(gpu)
    layer(there).backward()
    assert {each.device for each in (there[1:], there * here[0], there[torch.tensor([0])], layer.weight.grad)} == {gpu}
    assert here.is_cpu and there.cpu().is_cpu and here.copy_(there).is_cpu
    for mistake in (lambda: here + there, lambda: layer(here), lambda: torch.cat([here, there])):
        with pytest.raises(RuntimeError, match="same device"):
            mistake()
    with pytest.raises(RuntimeError, match="same device"):
        here[there.long()]
    with pytest.raises(TypeError, match="numpy"):
        np.asarray(there)


def test_compare_with_a_blend_gives_a_leaderboard(gpu, command, tmp_path):
    code, _, errors = command("compare", BOARD, "method=single,sane,blend --out report")
    assert code == 0, errors
    board = (tmp_path / "report" / "leaderboard.csv").read_text()
    assert all(method in board for method in ("single", "sane", "blend"))


def test_meal_takes_a_teacher_from_a_finished_run(gpu, train, capsys):
    train(BOARD, "method=single")
    meal = train(BOARD, "method=meal K=1")
    assert "Taking member0" in capsys.readouterr().err
    assert meal.folder.record()["environment"]["hardware"] == "Simulated GPU"


@pytest.mark.slow
@pytest.mark.parametrize("overrides", RUNS)
def test_every_method_trains_resumes_and_predicts(overrides, gpu, tmp_path, monkeypatch, capsys):
    job = run(overrides, f"K=2 budget=smoke device=cuda runs_dir={tmp_path}")
    if job.config.method.neural:
        interrupt(job, 1, monkeypatch)
    record = job.result()
    assert record["environment"]["device"] == "cuda"
    assert ("Resuming" in capsys.readouterr().err) == job.config.method.neural

    stored = job.folder.predictions()
    _, ensemble, training, test = job.restored(job.folder)
    assert all(tensor.device == gpu for tensor in ensemble.state_dict().values())
    main = training.setup.task.arrays[0]
    np.testing.assert_allclose(training.predict(ensemble, test)[main], stored[main], atol=1e-4)
    if not ensemble.reads_labels:
        data = job.config.dataset.prepare(job.corpus, job.config.seed, gpu)
        examples = data.raw.take(test.rows).values
        for device in ("cuda", "cpu"):
            found = load_model(job.folder.path, device).predict(examples)
            np.testing.assert_allclose(found[main], stored[main], atol=1e-4)


def test_a_resumed_run_equals_an_undisturbed_one(gpu, tmp_path, monkeypatch):
    whole, cut = (
        run(TINY["table"], f"method=sane train.epochs=3 device=cuda runs_dir={tmp_path / name}") for name in "ab"
    )
    whole.result()
    interrupt(cut, 6, monkeypatch)
    cut.result()
    np.testing.assert_equal(cut.folder.predictions(), whole.folder.predictions())


@pytest.mark.slow
@pytest.mark.parametrize("part", ["switches", "reuse", "commands"])
def test_the_gpu_check_passes(part, gpu, tmp_path):
    assert gpu_check.command([part, "--json", str(tmp_path / "found.json")]) == 0


@pytest.mark.slow
@pytest.mark.parametrize("data", [TINY["image"], TINY["text"], TINY["tags"], NUMBERS])
def test_evaluate_and_export_for_other_data_than_tables_of_classes(data, gpu, train, command, tmp_path):
    folder = train(data, "method=deep_ensemble K=2 budget=smoke device=cuda").folder.path
    code, _, errors = command(f"evaluate {folder} --device cuda --out evaluation")
    assert code == 0 and any((tmp_path / "evaluation").glob("*.html")), errors
    if data in (TINY["image"], NUMBERS):
        pytest.importorskip("onnxruntime")
        assert ensembles.load(folder, "cuda").export(tmp_path / "model.onnx") < 1e-4


@pytest.mark.slow
@pytest.mark.parametrize(
    "arguments",
    [
        "tune dataset=checkerboard dataset.limit=64 method=sane train.epochs=1 --trials 2",
        "reproduce --budget smoke --tables sane_figure1 --seeds 1 --results out",
        "compare dataset=checkerboard dataset.limit=64 train.epochs=1 method=single,blend seed=0 --refit",
    ],
)
def test_other_commands(arguments, gpu, command):
    code, _, errors = command(arguments, "device=cuda")
    assert code == 0, errors


def test_the_estimator(gpu):
    x = np.random.default_rng(0).normal(size=(80, 2))
    y = x[:, 0] > 0
    assert EnsembleClassifier(K=2, epochs=10, lr=0.01, device="cuda", random_state=0).fit(x, y).score(x, y) > 0.9
