"""Loading a run imports our package and the user's extensions, and nothing else."""

import json
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest

from ensembles.core.errors import UserError
from ensembles.serving.model import load_model
from tests.support import ROOT, TINY, rewrite, run

EXTENSION = """
from pathlib import Path
from ensembles.methods.single import Single

Path({ran!r}).touch()

class Mine(Single):
    pass
"""


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    job = run(TINY["table"], f"method=single train.epochs=1 runs_dir={tmp_path_factory.mktemp('runs')}")
    job.result()
    return job.folder.path


@pytest.fixture
def place(trained, tmp_path, monkeypatch):
    """A copy of a run, in a process that began as `python -m` in the run's parent folder."""
    folder, ran = shutil.copytree(trained, tmp_path / "download"), tmp_path / "ran"
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    monkeypatch.setitem(sys.modules, "__main__", SimpleNamespace(__spec__=True))

    def write(path):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(EXTENSION.format(ran=str(ran)))

    def load(target, file="record.json"):
        stored = json.loads((folder / file).read_text())
        (stored["config"]["method"] if file == "record.json" else stored["preprocessor"])["_target_"] = target
        rewrite(folder, file, stored)
        return load_model(folder)

    yield SimpleNamespace(root=tmp_path, write=write, load=load, ran=ran)
    for name in [name for name in sys.modules if name.partition(".")[0] in ("plugin", "download")]:
        del sys.modules[name]


def install(folder, requires, editable=None):
    """The metadata that pip leaves for a package with the one file plugin.py."""
    (info := folder / "plugin-1.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: plugin\nVersion: 1\nRequires-Dist: {requires}\n")
    (info / "RECORD").write_text("" if editable else "plugin.py,,\n")
    if editable:
        (info / "direct_url.json").write_text(json.dumps({"url": editable.as_uri(), "dir_info": {"editable": True}}))
    sys.path.append(str(folder))


@pytest.mark.parametrize("file", ["record.json", "model.json"])
def test_a_file_in_the_current_folder_is_refused_before_it_runs(place, file):
    place.write("plugin.py")
    with pytest.raises(UserError, match=r"plugin\.py, which you have not provided.*PYTHONPATH"):
        place.load("plugin.Mine", file)
    assert not place.ran.exists()


@pytest.mark.parametrize(("path", "target"), [("download", "plugin.Mine"), (".", "download.plugin.Mine")])
def test_a_file_that_came_with_the_run_is_refused_even_on_the_pythonpath(place, monkeypatch, path, target):
    place.write("download/plugin.py")
    monkeypatch.setenv("PYTHONPATH", path)
    sys.path.append(str(place.root / path))
    with pytest.raises(UserError, match="came with the run"):
        place.load(target)
    assert not place.ran.exists()


@pytest.mark.parametrize(
    "target",
    [
        "this.s",
        "unittest.__main__.x",
        "ensembles.__main__.x",
        "numpy.f2py.Mine",
        "numpy.f2py",
        "seqeval.x",
        "Mine",
        ".a.b",
    ],
)
def test_programs_the_standard_library_and_other_packages_are_not_imported(place, target):
    place.load("ensembles.methods.single.Single")
    before = set(sys.modules)
    with pytest.raises(UserError, match="needs the class"):
        place.load(target)
    assert not {name for name in set(sys.modules) - before if name.partition(".")[0] == target.partition(".")[0]}


def test_a_missing_extension_is_no_damaged_file(place):
    with pytest.raises(UserError, match=r"the extension plugin\.deep is missing.*PYTHONPATH") as refusal:
        place.load("plugin.deep.Mine")
    assert "damaged" not in str(refusal.value)


@pytest.mark.parametrize(
    ("file", "folder", "target"),
    [
        ("mine/plugin.py", "mine", "plugin.Mine"),
        ("mine/plugin/__init__.py", "mine", "plugin.Mine"),
        ("mine/plugin/deep/er.py", "mine", "plugin.deep.er.Mine"),
        ("plugin.py", ".", "plugin.Mine"),
    ],
)
def test_a_folder_that_the_program_added_provides_extensions(place, file, folder, target):
    place.write(file)
    sys.path.append(folder if folder == "." else str(place.root / folder))
    assert type(place.load(target).config.method).__name__ == "Mine"


def test_an_extension_that_is_already_imported_needs_nothing_more(place):
    place.write("plugin.py")
    assert type(place.load(f"{__import__('plugin').__name__}.Mine").config.method).__name__ == "Mine"


@pytest.mark.parametrize(("requires", "loads"), [("ensembles[text]>=0.1", True), ("ensembles-other", False)])
def test_an_installed_package_is_an_extension_if_it_depends_on_ours(place, requires, loads):
    place.write("site/plugin.py")
    install(place.root / "site", requires)
    if loads:
        place.load("plugin.Mine")
    else:
        with pytest.raises(UserError, match="not provided"):
            place.load("plugin.Mine")
    assert place.ran.exists() == loads


def test_so_is_an_editable_install(place, monkeypatch):
    place.write("source/plugin.py")
    install(place.root / "site", "ensembles", editable=place.root / "source")
    (place.root / "site/plugin.pth").write_text(f"{place.root / 'source'}\n")
    monkeypatch.setattr("site.getsitepackages", lambda: [str(place.root / "site")])
    sys.path.append(str(place.root / "source"))
    assert type(place.load("plugin.Mine").config.method).__name__ == "Mine"


@pytest.mark.slow
@pytest.mark.parametrize(("more", "loads"), [("", False), (":", False), (":mine", True)])
def test_predict_in_a_real_process(place, monkeypatch, more, loads):
    place.write("mine/plugin.py" if loads else "plugin.py")
    with pytest.raises(UserError):
        place.load("plugin.Mine")
    (place.root / "new.csv").write_text("x,y\n0,1\n")
    monkeypatch.setenv("PYTHONPATH", f"{ROOT}{more}")
    command = [sys.executable, "-m", "ensembles", "predict", "download", "new.csv"]
    process = subprocess.run(command, capture_output=True, text=True)
    assert (process.returncode == 0) == place.ran.exists() == loads, process.stderr
