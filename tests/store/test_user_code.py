"""A result belongs to the code that made it.

Where a test edits some code, the right result is that of the edited code in an empty `runs_dir`.
"""

import importlib
import json
import os
import pickle
import re
import shutil
import sys
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest
from PIL import Image

import ensembles
from ensembles.core.errors import UserError
from ensembles.experiments.cells import Cell
from ensembles.experiments.plan import plan
from ensembles.experiments.records import Records
from ensembles.store.code_digest import source_digest
from ensembles.store.runs import list_records
from ensembles.store.user_code import user_code
from tests.support import TINY, run

QUICK = f"{TINY['table']} train.epochs=1 train.lr=0.01"
FACTORY = f"{QUICK} backbone=module backbone.factory=nets.build"
FILES = {
    "nets.py": """
from torch import nn

def build(shape, outputs):
    from parts.activations import Second
    return nn.Sequential(nn.Linear(shape[0], 8), nn.ReLU(), nn.Linear(8, 8), Second(), nn.Linear(8, outputs))
""",
    "parts/__init__.py": "",
    "parts/activations.py": "from torch import nn\nSecond = nn.ReLU\n",
    "parts/signs.py": "SIGN = +1\n",
    "parts/makers.py": "def scaling(factor):\n    return lambda x: factor * x\n",
    "parts/losses.py": """
from ensembles.methods.single import MemberLoss
from . import signs

class Loss(MemberLoss):
    def loss(self, batch, step):
        return signs.SIGN * super().loss(batch, step)
""",
    "own_method.py": """
from ensembles.methods.base import Method
from ensembles.methods.ensemble import Average
from parts.losses import Loss

class Own(Method):
    def build(self, setup):
        return Average([setup.member(0)])

    def fit(self, ensemble, training):
        training.fit("own", Loss(ensemble.members[0]), ensemble)
""",
    "own_reader.py": """
from pathlib import Path
from torch import nn

def build(shape, outputs):
    activation = getattr(nn, Path("activation.txt").read_text())
    return nn.Sequential(nn.Linear(shape[0], 8), activation(), nn.Linear(8, outputs))
""",
    "own_data.py": """
from dataclasses import replace
from ensembles.data.published.checkerboard import Checkerboard

class Own(Checkerboard):
    def read(self, files, resources):
        corpus = super().read(files, resources)
        return replace(corpus, classes=("even", "odd"))
""",
}
OWN_METHOD = f"{QUICK} method=single method._target_=own_method.Own"
READER = f"{QUICK} backbone=module backbone.factory=own_reader.build"
IN_THE_FACTORY = ("nets.py", "nn.ReLU()", "nn.Sigmoid()")


def forget_modules():
    for name in list(sys.modules):
        if name.partition(".")[0] in ("nets", "parts", "own_method", "own_data", "own_reader"):
            del sys.modules[name]


@pytest.fixture(autouse=True)
def mine(tmp_path, monkeypatch):
    for name, source in FILES.items():
        (tmp_path / "mine" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "mine" / name).write_text(source)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path / "mine")
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    yield
    forget_modules()


def save_edit(name, old, new):
    file = Path("mine", name)
    saved_at = file.stat().st_mtime
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new, 1))
    os.utime(file, (saved_at + 2, saved_at + 2))  # Python tells versions of a file apart by whole seconds.


def edit(name, old, new):
    """Edit a file, and go on as a new process would."""
    save_edit(name, old, new)
    forget_modules()


def nll(finished):
    return finished.folder.record()["metrics"]["valid"]["nll"]


def from_scratch(*overrides):
    fresh = run(*overrides, "runs_dir=empty")
    fresh.result()
    return fresh


@pytest.mark.parametrize(
    ("overrides", "change"),
    [
        (OWN_METHOD, ("own_method.py", "setup.member(0)", "setup.member(1)")),
        (OWN_METHOD, ("parts/signs.py", "+1", "-1")),
        (f"{FACTORY} method=single", IN_THE_FACTORY),
        (f"{FACTORY} method=blend method.among=[single,deep_ensemble] K=2 force=true", IN_THE_FACTORY),
        (f"{FACTORY} method=blend method.among=[single,deep_ensemble] K=2 force=true refit=true", IN_THE_FACTORY),
    ],
    ids=["method", "imported module", "factory", "forced blend", "forced refit"],
)
def test_after_an_edit_the_same_command_gives_the_new_codes_result(overrides, change, train):
    before = train(overrides)
    edit(*change)
    after = train(overrides)
    assert after.folder != before.folder and nll(after) != nll(before)
    assert nll(after) == nll(from_scratch(overrides))


def test_no_member_of_the_old_code_is_reused(train, capsys):
    train(FACTORY, "method=single")
    train(FACTORY, "method=deep_ensemble K=2")
    assert "Taking member0" in capsys.readouterr().err
    edit("parts/activations.py", "ReLU", "Sigmoid")
    after = train(FACTORY, "method=deep_ensemble K=2")
    assert "Taking" not in capsys.readouterr().err
    assert nll(after) == nll(from_scratch(FACTORY, "method=deep_ensemble K=2"))


def test_an_edited_data_set_is_read_again_and_is_another_run():
    overrides = f"{QUICK} method=single dataset._target_=own_data.Own"
    before = run(overrides).id
    edit("own_data.py", '"odd"', '"other"')
    after = run(overrides)
    assert after.corpus.classes == ("even", "other") and after.id != before


@pytest.mark.slow
def test_no_report_pools_two_codes(command):
    assert command("compare", FACTORY, "method=single seed=0")[0] == 0
    edit(*IN_THE_FACTORY)
    code, _, errors = command("compare", FACTORY, "method=single seed=0,1")
    assert code == 0 and errors.count("Training single") == 2
    code, output, _ = command("report")
    assert code == 0
    seeds = {}
    for _, record in list_records(Path("runs")):
        seeds.setdefault(record["group"], []).append(record["config"]["seed"])
    assert sorted(map(sorted, seeds.values())) == [[0], [0, 1]]
    assert len(set(re.findall(r"single code=(\w+)", output))) == 2


def test_a_report_marks_rows_of_different_code_whatever_else_differs(train, command, monkeypatch):
    monkeypatch.setattr("ensembles.report.leaderboard.figures.png", lambda draw, size: b"a figure")
    train(FACTORY, "method=single")
    train(QUICK, "method=logistic")
    edit(*IN_THE_FACTORY)
    train(FACTORY, "method=single train.epochs=2")
    train(FACTORY, "method=deep_ensemble K=2")
    assert command("report")[0] == 0
    rows = json.loads(Path("runs/report/leaderboard.json").read_text())["rows"]
    methods = {}
    for row in rows:
        methods.setdefault(row["name"].partition("code=")[2][:6], set()).add(row["method"])
    assert "logistic" in methods.pop("")
    assert sorted(map(sorted, methods.values())) == [["deep_ensemble", "single"], ["single"]]


def test_comments_layout_unused_files_and_the_folders_place_change_nothing(train, tmp_path, monkeypatch, capsys):
    before = train(FACTORY, "method=single")
    edit("nets.py", "def build(shape, outputs):\n", '\n# Why.\ndef build(\n shape, outputs,\n):\n    """What."""\n\n')
    edit("parts/signs.py", "+1", "-1")
    Path("mine").rename("moved")
    monkeypatch.syspath_prepend(tmp_path / "moved")
    assert train(FACTORY, "method=single").folder == before.folder
    assert "changed" not in capsys.readouterr().err
    assert ensembles.load(before.folder.path).record["code"].keys() == {"nets", "parts", "parts.activations"}


def test_the_hash_of_some_source_is_the_same_in_every_python():
    """If this fails, the stored runs of users' code no longer load."""
    source = b"class A(B):\n    def f(self, x=None, *, y=0):\n        return f'{x:>{y}}', u'a', [*x[1:]]\n"
    assert source_digest(source) == "f369e73dafd6e95a"
    assert source_digest(b"x = 1") != source_digest(b"x = 1.0") != source_digest(b"x = True")


def test_code_that_a_run_does_not_use_is_no_part_of_it():
    assert run(FACTORY, "method=logistic").code == run(QUICK, "method=sane").code == {}


@pytest.mark.parametrize("method", ["single", "blend method.among=[single,logistic]"])
def test_a_run_whose_code_has_changed_is_refused_by_the_files_name(method, train, command):
    folder = train(FACTORY, f"method={method}").folder.path
    Path("new.csv").write_text("x,y\n0,1\n")
    code, recorded, _ = command(f"predict {folder} new.csv")
    assert code == 0
    edit("parts/activations.py", "Second", "unused = 1\nSecond")
    for words in (f"predict {folder} new.csv", f"export {folder}", f"evaluate {folder} --shift noise"):
        code, _, errors = command(words)
        assert code == 1 and "activations.py has changed" in errors and "nets.py" not in errors
    assert command(f"predict {folder} new.csv --allow-changed-code")[:2] == (0, recorded)
    assert ensembles.load(folder, allow_changed_code=True).classes == ("even", "odd")


def test_a_class_that_no_longer_takes_its_settings_is_no_damaged_record(train):
    folder = train(OWN_METHOD).folder.path
    edit("own_method.py", "(Method):\n", "(Method):\n    strength: float\n")
    with pytest.raises(UserError, match=r"own_method\.py has changed"):
        ensembles.load(folder)


def test_a_run_of_format_1_has_no_hash_of_the_code_and_loads(train):
    folder = train(FACTORY, "method=single").folder.path
    record = json.loads((folder / "record.json").read_text())
    del record["code"]
    (folder / "record.json").write_text(json.dumps(record | {"format": 1}))
    edit(*IN_THE_FACTORY)
    assert ensembles.load(folder).classes == ("even", "odd")


def test_a_pickled_estimator_is_refused_too():
    rows = np.random.default_rng(0).normal(size=(40, 2))
    settings = {"backbone": "module", "backbone.factory": "nets.build"}
    stored = pickle.dumps(ensembles.EnsembleClassifier("single", epochs=1, settings=settings).fit(rows, rows[:, 0] > 0))
    pickle.loads(stored)
    edit(*IN_THE_FACTORY)
    with pytest.raises(ValueError, match=r"nets\.py has changed"):
        pickle.loads(stored)


def test_a_sweep_goes_on_under_the_name_of_the_code_that_it_imported():
    group = run(FACTORY, "method=single").group
    save_edit(*IN_THE_FACTORY)
    assert run(FACTORY, "method=single seed=1").group == group


@pytest.mark.parametrize("trained_before", [True, False])
def test_python_refuses_a_module_that_was_edited_and_not_reloaded(trained_before):
    overrides = [*FACTORY.split(), "method=single"]
    nets = importlib.import_module("nets")
    if trained_before:
        ensembles.train(*overrides)
    save_edit(*IN_THE_FACTORY)
    with pytest.raises(UserError, match=r"nets\.py has changed since Python imported it"):
        ensembles.train(*overrides)
    importlib.reload(nets)
    assert ensembles.train(*overrides).metrics["valid"]["nll"] == nll(from_scratch(*overrides))


NOTEBOOK = """
from torch import nn
from parts.activations import Second
from parts import signs
WIDTHS = [8]
unrelated = 1

class Net(nn.Sequential):
    def __init__(self, inputs, outputs):
        super().__init__(nn.Linear(inputs, WIDTHS[0]), Second(), nn.Linear(WIDTHS[0], outputs))

    def forward(self, x):
        global calls
        calls += 1
        return signs.SIGN * super().forward(x)

calls = 0
def build(shape, outputs):
    return Net(shape[0], outputs)
"""


def in_a_notebook(source, monkeypatch):
    monkeypatch.setitem(sys.modules, "__main__", ModuleType("__main__"))
    exec(source, vars(sys.modules["__main__"]))
    return user_code({"_target_": "ensembles.Module", "factory": "__main__.build"})


@pytest.mark.parametrize(
    ("old", "new", "counts"),
    [
        ("[8]", "[9]", True),
        ("Second(),", "nn.Tanh(),", True),
        ("unrelated = 1", "Second = nn.Tanh", True),
        ("unrelated = 1", "unrelated = 2", False),
        ("calls = 0", "calls = 7", False),
        ("    return Net", '    """What."""\n\n    # Why.\n    return Net', False),
    ],
)
def test_of_a_notebook_or_a_script_only_what_the_model_uses_counts(old, new, counts, monkeypatch):
    before = in_a_notebook(NOTEBOOK, monkeypatch)
    assert "parts.signs" in before
    assert (in_a_notebook(NOTEBOOK.replace(old, new), monkeypatch) != before) == counts


SCRIPT = """
import argparse, dataclasses, functools, logging
import numpy as np, pandas as pd, torch
from torch import nn
from parts.makers import scaling

@dataclasses.dataclass
class Config:
    depth: int = 2

def repeated(function):
    @functools.wraps(function)
    def wrapper():
        return 2 * function()
    return wrapper

@repeated
def decorated():
    return 1

@functools.cache
def cached():
    return 10

@torch.no_grad()
def guarded():
    return 100

args = argparse.Namespace(width=8, seed=0)
config = Config(depth=3)
criterion = nn.CrossEntropyLoss(label_smoothing=0.1)
teacher = nn.Sequential(nn.PReLU(init=0.25), nn.LazyLinear(2))
activation, kind, scale = torch.tanh, torch.float32, scaling(5)
weights, edges, frame = torch.tensor([1.0, 4.0]), np.array([0.5]), pd.DataFrame({"name": ["a"]})
rows = np.zeros((5, 2))
losses, log, device, random = [], logging.getLogger("first"), torch.device("cpu"), np.random.default_rng()

def build(shape, outputs):
    losses.append(log.info(device, random))
    used = criterion, teacher, activation, kind, scale, weights, edges, frame, rows.shape[1]
    return args.width, config, used, decorated(), cached(), guarded()
"""


@pytest.mark.parametrize(
    ("old", "new", "name"),
    [
        ("width=8", "width=9", "args.width"),
        ("depth=3", "depth=4", "config"),
        ("smoothing=0.1", "smoothing=0.2", "criterion"),
        ("init=0.25", "init=0.5", "teacher"),
        ("torch.tanh", "torch.relu", "activation"),
        ("torch.float32", "torch.float64", "kind"),
        ("scaling(5)", "scaling(6)", "scale"),
        ("4.0]", "5.0]", "weights"),
        ("[0.5]", "[0.6]", "edges"),
        ('["a"]', '["b"]', "frame"),
        ("2 * function", "3 * function", "decorated"),
        ("return 10\n", "return 11\n", "cached"),
        ("return 100", "return 101", "guarded"),
        ("(5, 2)", "(5, 3)", "rows.shape"),
        ("np.zeros", "np.ones", None),
        ("seed=0", "seed=1", None),
        ("= [], log", "= [0.7], log", None),
        ('"first"', '"second"', None),
        ('"cpu"', '"cuda"', None),
    ],
)
def test_a_scripts_objects_count_by_their_content_unless_they_only_record(old, new, name, monkeypatch):
    before = in_a_notebook(SCRIPT, monkeypatch)
    assert old in SCRIPT
    after = in_a_notebook(SCRIPT.replace(old, new), monkeypatch)
    assert [key for key in before if before[key] != after[key]] == ([f"__main__.{name}"] if name else [])


def test_a_method_in_a_notebook_trains_loads_and_is_followed(monkeypatch):
    in_a_notebook(NOTEBOOK + FILES["own_method.py"], monkeypatch)
    overrides = f"{FACTORY} method=single method._target_=__main__.Own".replace("nets.", "__main__.")
    folder = ensembles.train(*overrides.split()).folder
    assert ensembles.load(folder).folder == ensembles.train(*overrides.split()).folder
    in_a_notebook(NOTEBOOK + FILES["own_method.py"].replace("member(0)", "member(1)"), monkeypatch)
    with pytest.raises(UserError, match=r"^Own in the main program has changed"):
        ensembles.load(folder)


@pytest.mark.parametrize(
    "words",
    [
        "train method=blend method.among=[single,logistic]",
        "train method=blend method.among=[single,logistic] refit=true",
        pytest.param("train -m method=single,blend,logistic", marks=pytest.mark.slow),
        pytest.param("compare method=single,logistic,blend seed=0", marks=pytest.mark.slow),
    ],
)
def test_force_trains_each_of_a_blends_parts_anew_and_once(words, command, monkeypatch):
    monkeypatch.setattr("ensembles.config.blending.USUAL", {"table": ("single", "logistic")})
    assert command(words, QUICK)[0] == 0
    code, _, errors = command(words, QUICK, "force=true")
    assert code == 0
    assert [errors.count(f"Training {name} ") for name in ("single", "logistic", "blend")] == [1, 1, 1]


def test_a_blend_follows_a_part_that_was_forced_alone_and_outlives_a_deleted_one(train):
    blend = "method=blend method.among=[single,logistic]"
    Path("activation.txt").write_text("ReLU")
    before = nll(train(READER, blend))

    def pending():
        return plan([Cell(tuple(f"{READER} {blend} device=cpu".split()), (0,))])[0].pending

    train(READER, "method=single force=true")
    assert pending() == []
    Path("activation.txt").write_text("Tanh")
    part = train(READER, "method=single force=true")
    assert pending() == [0]
    assert nll(train(READER, blend)) == nll(from_scratch(READER, blend)) != before
    shutil.rmtree(part.folder.path)
    assert pending() == []


def test_a_table_follows_a_run_that_was_forced_outside_it_even_if_it_took_as_long(train, command):
    Path("mine/tables").mkdir()
    rows = "blocks: [{rows: [{name: B, run: method=single}]}]"
    Path("mine/tables/t.yaml").write_text(f"title: T\nseeds: 1\ncolumns: [{{name: A, run: {READER}}}]\n{rows}")

    def recorded():
        assert command("reproduce --config-dir mine device=cpu")[0] == 0
        (seeds,) = Records(Path("mine/results/paper/records")).stored.values()
        return seeds[0]["scores"]["valid"]["nll"]

    Path("activation.txt").write_text("ReLU")
    before = recorded()
    (file,) = Path("runs").glob("*/record.json")
    first_cost = json.loads(file.read_text())["cost"]
    Path("activation.txt").write_text("Tanh")
    after = nll(train(READER, "method=single force=true"))
    file.write_text(json.dumps(json.loads(file.read_text()) | {"cost": first_cost}))
    assert recorded() == pytest.approx(after, abs=1e-6) != before


def test_a_test_folder_that_is_added_gives_a_new_run(command):
    random = np.random.default_rng(0)

    def add(split, count):
        for name, lowest in (("dark", 0), ("light", 128)):
            Path("images", split, name).mkdir(parents=True)
            for number in range(count):
                pixels = random.integers(lowest, lowest + 128, (8, 8, 3), dtype=np.uint8)
                Image.fromarray(pixels).save(f"images/{split}/{name}/{number}.png")

    words = "train dataset=image_folder dataset.path=images method=single backbone=resnet6 train.epochs=1"
    add("train", 20)
    assert "(28 / 4 / 8 train" in command(words)[2]
    add("test", 7)
    assert "(35 / 5 / 14 train" in command(words)[2]
