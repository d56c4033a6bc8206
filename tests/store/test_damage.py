"""A damaged run folder is named, and force=true repairs it."""

import json
import shlex

import pytest

import ensembles
from ensembles.config.compose import compose
from ensembles.core.errors import UserError
from ensembles.store.atomic import replacing
from tests.support import run

OVERRIDES = "dataset=checkerboard method=single budget=smoke"


def flip_last_byte(path):
    content = path.read_bytes()
    path.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))


def swap_classes(path):
    description = json.loads(path.read_text())
    description["classes"].reverse()
    path.write_text(json.dumps(description))


def without(key):
    def damage(path):
        record = json.loads(path.read_text())
        del record[key]
        path.write_text(json.dumps(record))

    return damage


@pytest.mark.parametrize(
    ("name", "damage", "cause"),
    [
        ("model.safetensors", flip_last_byte, "checksum"),
        ("model.safetensors", lambda path: path.unlink(), "missing"),
        ("model.json", lambda path: path.unlink(), "missing"),
        ("model.json", swap_classes, "checksum"),
        ("record.json", without("environment"), "no environment"),
        ("record.json", without("metrics"), "no metrics"),
        ("record.json", lambda path: path.write_text("[]"), "no format"),
    ],
)
def test_a_damaged_result(name, damage, cause, train):
    folder = train(OVERRIDES).folder
    metrics = folder.record()["metrics"]
    damage(folder.path / name)
    for use in (lambda: train(OVERRIDES), lambda: ensembles.load(folder.path)):
        with pytest.raises(UserError, match=rf"{name} \(.*{cause}.*force=true"):
            use()
    train(OVERRIDES, "force=true")
    assert ensembles.load(folder.path).metrics == metrics


def test_a_run_without_checksums_loads_until_its_weights_are_gone(train):
    folder = train(OVERRIDES).folder.path
    without("checksums")(folder / "record.json")
    assert ensembles.load(folder).classes == ("even", "odd")
    (folder / "model.safetensors").unlink()
    with pytest.raises(UserError, match=r"model\.safetensors \(it is missing"):
        train(OVERRIDES)


@pytest.mark.parametrize("content", ['{"source": "ab', "{}", ""])
def test_a_damaged_attempt(content, train, tmp_path):
    partial = run(OVERRIDES, f"runs_dir={tmp_path / 'runs'}").folder.partial
    partial.mkdir(parents=True)
    (partial / "attempt.json").write_text(content)
    with pytest.raises(UserError, match=r"attempt\.json.*force=true"):
        train(OVERRIDES)
    assert train(OVERRIDES, "force=true").folder.record()


def test_two_writers_leave_one_whole_file(tmp_path):
    with replacing(tmp_path / "out") as first, first.open("w") as file:
        file.write("aa")
        file.flush()
        with replacing(tmp_path / "out") as second:
            second.write_text("bbbbbb")
        assert (tmp_path / "out").read_text() == "bbbbbb"
        file.write("aa")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["aaaa"]


@pytest.mark.parametrize("name", ["my data.csv", "a,b.csv", "data[1].csv", "données (2).csv", "it's=1.csv", "[x]"])
def test_a_path_needs_no_quotes(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).touch()
    assert compose(["dataset=csv", f"dataset.path={name}"])["dataset"]["path"] == name


@pytest.mark.parametrize("value", ["left (y/n)", "a,b", "it's $5 [net]"])
def test_any_other_value_is_shown_quoted(value):
    with pytest.raises(UserError, match="quote it: ") as refusal:
        compose(["dataset=csv", f"dataset.target={value}"])
    advised = shlex.split(str(refusal.value).partition("quote it: ")[2])
    assert compose(["dataset=csv", *advised])["dataset"]["target"] == value
