import csv
import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.stats import entropy

import ensembles
from ensembles.commands.predict import command
from ensembles.core.errors import UserError
from ensembles.data.readers import sheets
from ensembles.serving.examples import split_words
from ensembles.serving.outputs import inert
from ensembles.store import textfiles
from tests.own_support import customers, photos, reviews, save, sentences
from tests.support import ROOT, TINY, methods_for, run
from tests.text_support import SMALL

SETTINGS = {"image_folder": "backbone.widths=[4] backbone.blocks=1 train.batch_size=4 train.epochs=4"}
PREDICT_ALL = """
import json, sys
from ensembles.commands.predict import command
for arguments in json.load(sys.stdin):
    assert command(arguments) == 0
"""


def trained(folder, name, path, *more):
    """The folder of a run whose data has since been deleted."""
    settings = SETTINGS.get(name, "train.epochs=8 train.batch_size=8 train.lr=0.01")
    job = run(f"dataset={name} dataset.path={path} method=deep_ensemble K=2 runs_dir={folder}", settings, *more)
    job.result()
    shutil.rmtree(path) if path.is_dir() else path.unlink()
    return job.folder.path


@pytest.fixture(scope="module")
def churn(tmp_path_factory):
    folder = tmp_path_factory.mktemp("churn")
    text = customers().replace("Yes", "=1+1").replace(",No\n", ",-1\n")
    return trained(folder, "csv", save(folder / "t.csv", text), "dataset.target=Churn")


def predicted(folder, path, *options, out="out.csv"):
    assert command([str(folder), str(path), "--out", str(path.parent / out), *options]) == 0
    return (path.parent / out).read_text()


def rows_of(text):
    return list(csv.DictReader(text.splitlines()))


def test_a_table_keeps_its_order_and_its_labels_and_runs_no_formula(churn, tmp_path):
    path = save(tmp_path / "new.csv", customers(4).replace("C-001", "@SUM(A1)"))
    rows = rows_of(predicted(churn, path, "--keep", "customerID"))
    assert list(rows[0]) == ["customerID", "prediction", "p_-1", "p_=1+1", "entropy", "mutual_information"]
    assert [row["prediction"] for row in rows] == ["'=1+1", "-1", "-1", "'=1+1"]
    assert [row["customerID"] for row in rows] == ["C-000", "'@SUM(A1)", "C-002", "C-003"]


@pytest.mark.parametrize(
    ("cell", "written"),
    [("+1", "+1"), ("-", "-"), ("-2.5e3", "-2.5e3"), ("a=b", "a=b"), ("-1+A1", "'-1+A1"), ("\t=A1", "'\t=A1")],
)
def test_only_what_could_be_a_formula_is_marked(cell, written):
    assert inert(cell) == written


def test_uncertainty_against_scipy():
    members, weights, mean = np.array([[0.9, 0.1], [0.5, 0.5]]), np.array([0.25, 0.75]), np.array([0.6, 0.4])
    answer = ensembles.Prediction(["a"], ("a", "b"), mean[None], members[None], weights[None])
    assert answer.entropy == pytest.approx([entropy(mean)])
    assert answer.mutual_information == pytest.approx([weights @ [entropy(member, mean) for member in members]])


def test_rows_from_python_may_have_gaps_and_numbers_as_text(churn):
    rows = [{"plan": "Basic", "city": None, "tenure": None, "total": total} for total in ("1500,5", "1.500,50")]
    answer = ensembles.load(churn).predict(rows)
    assert answer.labels == ["=1+1"] * 2 and answer.probs[0] == pytest.approx(answer.probs[1])


def test_any_order_spelling_format_and_block_size_give_the_same(churn, tmp_path, monkeypatch):
    path = save(tmp_path / "a.csv", customers(9))
    predicted(churn, path)
    expected, table = pd.read_csv(tmp_path / "out.csv"), pd.read_csv(path)
    table = table.assign(city=table["city"].fillna("None").str.upper()).drop(columns="Churn").iloc[:, ::-1]
    table.rename(columns=str.title).to_csv(tmp_path / "b.csv", sep=";", decimal=",", index=False, encoding="utf-16")
    table.to_parquet(tmp_path / "b.parquet")
    table.to_excel(tmp_path / "b.xlsx")
    monkeypatch.setattr(sheets, "ROWS_PER_BLOCK", 4)
    for name in ("b.csv", "b.parquet", "b.xlsx"):
        predicted(churn, tmp_path / name)
        pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "out.csv"), expected, atol=1e-6)
    np.testing.assert_allclose(ensembles.load(churn).predict(table).probs, expected.iloc[:, 1:3], atol=1e-6)


@pytest.mark.parametrize("block", [64, 1 << 22])
def test_the_output_lines_up_with_the_input(churn, tmp_path, monkeypatch, block):
    monkeypatch.setattr(textfiles, "BLOCK_BYTES", block)
    monkeypatch.setattr(sheets, "ROWS_PER_BLOCK", 4)
    header, *rows = customers(9).splitlines()
    examples = [*rows, ",,,,,", "Subtotal,pro,,1,,", "Total Care,basic,,,,"]
    lines = [*rows[:2], ",,,,,", "", *rows[2:5], "# checked", header, *rows[5:], *examples[-2:], "", "Source: our shop"]
    predicted(churn, save(tmp_path / "a.csv", "\n".join([header, *lines, "", ""])), "--keep", "customerID")
    written = (tmp_path / "out.csv").read_text().splitlines()[1:]
    for line, answer in zip(lines, written, strict=True):
        if line in examples:
            kept, label = answer.split(",")[:2]
            assert kept == line.partition(",")[0] and label
        else:
            assert answer == (",,,,," if line else "")


def test_a_late_error_leaves_no_output_and_unknown_categories_are_named(churn, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(textfiles, "BLOCK_BYTES", 100)
    path = save(tmp_path / "a.csv", customers(99) + "cut,off\n")
    for options in ([], ["--out", str(tmp_path / "out.csv")]):
        with pytest.raises(UserError, match="line 101"):
            command([str(churn), str(path), *options])
    assert not capsys.readouterr().out and list(tmp_path.iterdir()) == [path]
    predicted(churn, save(path, customers(9).replace("pro", "gold", 1)))
    assert "count as unknown, in plan ('gold')" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (customers(3).replace("tenure", "age"), [], "no header line with the column tenure"),
        (customers(3).replace("1037.25", "lots"), [], "line 3: 'lots' in column total is not a number"),
        (customers(3), ["--out", "a.csv"], "is the input"),
        (customers(3), ["--out", "."], "not a plain file"),
        (customers(3), ["--out", "b.xlsx"], r"Name a \.csv"),
        (customers(3), ["--encoding", "klingon"], "encoding that Python knows"),
    ],
    ids=lambda value: value[-20:] if isinstance(value, str) else "",
)
def test_refusals(churn, content, options, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UserError, match=message):
        command([str(churn), str(save(tmp_path / "a.csv", content)), *options])


def test_texts_from_a_table_or_from_lines(tmp_path):
    folder = trained(tmp_path, "text", save(tmp_path / "r.csv", reviews()), "dataset.target=label")
    lines = rows_of(predicted(folder, save(tmp_path / "new.txt", "a great film, take 2\n\nA DULL film, take 1\n")))
    assert len(lines) == 3 and [row["prediction"] for row in lines[::2]] == ["pos", "neg"]
    table = save(tmp_path / "new.csv", "n;Review\n1;a dull film, take 3\n")
    assert [row["prediction"] for row in rows_of(predicted(folder, table))] == ["neg"]


def test_tagged_text_in_the_training_files_scheme(tmp_path):
    folder = trained(tmp_path, "conll", save(tmp_path / "s.txt", sentences()))
    expected = sentences(2).replace(" ", "\t")
    for text in ("Ada Lee lives in Paris.\nBo left Rome\n", "Ada\nLee\nlives\nin\nParis\n.\n\nBo\nleft\nRome"):
        assert predicted(folder, save(tmp_path / "new.txt", text), out="tagged.txt") == expected
    beside = predicted(folder, save(tmp_path / "gold.txt", "Bo B-PER\nleft O\nRome O\n"), out="tagged.txt")
    assert beside == "Bo\tB-PER\tB-PER\nleft\tO\tO\nRome\tO\tB-LOC\n\n"
    last = rows_of(predicted(folder, tmp_path / "new.txt"))[-1]
    assert (last["sentence"], last["word"], last["prediction"]) == ("2", "Rome", "B-LOC")


def test_punctuation_is_parted_from_words_that_are_not_known_with_it():
    assert split_words('("U.S.") won, 3.5!', {"u.s."}) == ["(", '"', "U.S.", '"', ")", "won", ",", "3.5", "!"]


def test_images_from_a_folder_a_file_or_python(tmp_path):
    folder, new = trained(tmp_path, "image_folder", photos(tmp_path / "photos")), photos(tmp_path / "new", 2)
    rows = rows_of(predicted(folder, new))
    assert [(row["file"], row["prediction"]) for row in rows] == [
        (f"{new}/{name}/{number}.png", name) for name in ("blue", "red") for number in range(2)
    ]
    assert [row["prediction"] for row in rows_of(predicted(folder, new / "red/0.png"))] == ["red"]
    images = [new / "red/1.png", Image.new("RGBA", (40, 30), (20, 40, 220)), np.asarray(Image.open(new / "red/0.png"))]
    assert ensembles.load(folder).predict(images).labels == ["red", "blue", "red"]
    with pytest.raises(UserError, match="holds no examples"):
        predicted(folder, save(tmp_path / "none/notes.txt", "").parent)


def write_test_split(job, path):
    """The run's test examples, as a user would hand them in."""
    data = job.config.dataset.prepare(job.corpus, job.config.seed, job.resources.device)
    examples, kind = data.raw.take(data.splits["test"].rows).values, data.shape.kind
    if kind == "image":
        path.mkdir()
        for number, pixels in enumerate(examples):
            Image.fromarray(pixels.squeeze()).save(path / f"{number:03}.png")
    elif kind == "table":
        pd.DataFrame(examples).to_csv(path, index=False, header=isinstance(examples, pd.DataFrame))
    else:
        path.write_text("\n".join(each if kind == "text" else "\n".join([*each, ""]) for each in examples))
    return path


def check_in_a_new_process(cases, tmp_path):
    commands, expected = [], {}
    for number, case in enumerate(cases):
        job = run(case, f"K=2 budget=smoke runs_dir={tmp_path / 'runs'}")
        if "oracle" not in job.config.method.marks:
            job.result()
            expected[f"{number}.csv"] = case, job.folder.predictions()["probs"]
            shutil.move(job.folder.path, tmp_path / f"copy{number}")
            path = write_test_split(job, tmp_path / f"input{number}")
            commands.append([f"copy{number}", path.name, "--out", f"{number}.csv"])
    script = f"import sys; sys.path.insert(0, {str(ROOT)!r})\n{PREDICT_ALL}"
    process = subprocess.run(
        [sys.executable, "-c", script], input=json.dumps(commands), cwd=tmp_path, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    for name, (case, probs) in expected.items():
        np.testing.assert_allclose(pd.read_csv(tmp_path / name).filter(regex="^p_"), probs, atol=1e-5, err_msg=case)


@pytest.mark.slow
def test_every_method_gives_the_stored_probabilities_in_a_new_process(tmp_path):
    homes = {method: kind for kind in reversed(TINY) for method in methods_for(kind)}
    cases = [f"{TINY[kind]} method={method}" for method, kind in homes.items()]
    cases += [f"{TINY[kind]} method=single_ens" for kind in ("image", "text", "tags")]
    cases += [f"dataset={name} dataset.stand_in=true" for name in ("blastchar", "higgs", "cifar10 backbone=resnet20")]
    cases += [f"dataset={name} dataset.stand_in=true method=single {SMALL}" for name in ("rotten", "conll2003")]
    check_in_a_new_process(cases, tmp_path)
