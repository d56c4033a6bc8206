"""A run may be a stranger's. It decides neither which code runs, nor where we read, nor what we download."""

import json
import shutil
from pathlib import Path

import pytest

import ensembles
from ensembles.config.compose import compose
from ensembles.core.errors import MissingData, UserError
from ensembles.frozen.elmo import load_elmo
from ensembles.store.resources import Resources, Source, default_data_dir
from tests.support import run
from tests.text_support import SMALL, TINY_BERT, write_bert


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    home = tmp_path_factory.mktemp("theirs")
    write_bert(home / "data")
    overrides = f"method=single dataset=toy_text dataset.limit=8 train.epochs=1 backbone=tfm_bert {SMALL} {TINY_BERT}"
    job = run(overrides, f"data_dir={home / 'data'} runs_dir={home / 'runs'}")
    job.result()
    shutil.copytree(home / "data", job.folder.path / "data")
    return job.folder.path


@pytest.fixture
def asked(trained, tmp_path, monkeypatch):
    """Puts the run and its encoder into `theirs`, and gives the list of the URLs that the hub is asked for."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("ENSEMBLES_DATA", raising=False)
    shutil.copytree(trained, "theirs")
    Path("texts.txt").write_text("the cat sat\n")
    urls = []

    def unreachable(url, timeout):
        urls.append(url)
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.get_hf_file_metadata", unreachable)
    return urls


@pytest.mark.parametrize("words", ["predict theirs texts.txt", "evaluate theirs --strangers texts.txt"])
def test_only_the_user_decides_where_to_read_and_what_to_download(words, asked, command):
    record = json.loads(Path("theirs/record.json").read_text())
    assert Path(record["config"]["data_dir"], "pretrained/tiny/config.json").exists()
    code, _, errors = command(words)
    assert code == 1 and not asked
    assert "local/tiny was not found" in errors and "--data-dir" in errors and "--allow-download" in errors
    assert command(words, "--allow-download")[0] == 1 and "local/tiny" in asked[0]
    assert command(words, "--data-dir theirs/data")[0] == 0


@pytest.mark.parametrize("flags", ["", "--data-dir theirs/data"])
def test_an_encoders_own_code_is_refused_without_a_question(flags, asked, command, monkeypatch):
    encoder = Path("theirs/data/pretrained/tiny")
    (encoder / "custom.py").write_text(f"open({str(Path('marker').absolute())!r}, 'w')\n")
    settings = json.loads((encoder / "config.json").read_text())
    settings |= {"model_type": "unknown", "auto_map": {"AutoConfig": "custom.Config", "AutoModel": "custom.Model"}}
    (encoder / "config.json").write_text(json.dumps(settings))
    questions = []
    monkeypatch.setattr("builtins.input", lambda question: questions.append(question) or "y")
    code, _, errors = command("predict theirs texts.txt", flags)
    assert code == 1 and not questions and not Path("marker").exists()
    assert ("needs code of its own" if flags else "was not found") in errors


def test_the_run_that_python_has_just_trained_finds_its_encoder(asked):
    overrides = f"method=single dataset=toy_text dataset.limit=8 train.epochs=1 backbone=tfm_bert {SMALL} {TINY_BERT}"
    assert len(ensembles.train(*overrides.split(), data_dir="theirs/data").predict(["the cat"]).labels) == 1


def test_what_we_ship_a_checksum_for_is_downloaded(tmp_path):
    resources = Resources(tmp_path / "data", cache_dir=tmp_path / "cache", download="verified")

    def source(verified):
        return Source("set", [["file"]], "nowhere", lambda folder: (folder / "file").touch(), verified)

    with pytest.raises(MissingData):
        resources.find(source(verified=False))
    assert resources.find(source(verified=True))[0].exists()


def test_an_encoders_name_leads_out_of_no_folder(tmp_path):
    with pytest.raises(UserError, match="without a folder"):
        load_elmo("elmo_a/../../../b", 8, Resources(tmp_path, download=False))


def test_the_users_data_dir_is_the_one_that_training_has(monkeypatch):
    monkeypatch.delenv("ENSEMBLES_DATA", raising=False)
    assert default_data_dir() == Path(compose([])["data_dir"])
    monkeypatch.setenv("ENSEMBLES_DATA", "elsewhere")
    assert default_data_dir() == Path(compose([])["data_dir"])
