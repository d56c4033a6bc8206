"""A model reads new files and data frames as it read its training file."""

import io
import json
import pickle
import random

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

import ensembles
from ensembles.core.errors import UserError
from ensembles.store import textfiles
from tests.own_support import corpus, encoded, photos, save
from tests.support import rewrite

RANDOM = np.random.default_rng(0)
INCOMES = RANDOM.integers(1001, 9999, 200)
LABELS = np.where(INCOMES > 5000, "high", "low")
QUICK = {"epochs": 12, "batch_size": 16, "lr": 0.02}


@pytest.fixture
def fit(tmp_path):
    def fit(content, name="t.csv", method="logistic", kind="csv", **settings):
        dataset = {"name": kind, "path": save(tmp_path / name, content)} | ({} if kind == "conll" else {"target": "y"})
        return ensembles.train(method=method, dataset=dataset | settings, train=QUICK, runs_dir=tmp_path / "runs")

    return fit


@pytest.fixture
def answers(tmp_path):
    def answers(run, content, name="new.csv", **options):
        run.predict_file(save(tmp_path / name, content), tmp_path / "out.csv", **options)
        return pd.read_csv(tmp_path / "out.csv", dtype={"prediction": str})

    return answers


def incomes(group, separator="\t"):
    cells = [f"{income:,}".replace(",", group) for income in INCOMES]
    return pd.DataFrame({"income": cells, "kids": 1, "y": LABELS}).to_csv(index=False, sep=separator)


def right(table):
    return (table["prediction"] == LABELS).mean() > 0.95


@pytest.mark.parametrize("stored", [True, False], ids=["stored", "from the settings of an older run"])
def test_the_decimal_mark_is_trainings_unless_the_file_plainly_differs(fit, answers, stored):
    run = fit(incomes("."), decimal="comma")
    if not stored:
        description = json.loads((run.folder / "model.json").read_text())
        del description["conventions"]
        rewrite(run.folder, "model.json", description)
        run = ensembles.load(run)
    assert right(answers(run, incomes("."))) and right(answers(run, incomes(".", ";")))
    assert right(answers(run, incomes(",").replace("\t1\t", "\t1.0\t")))
    assert right(answers(run, incomes(","), decimal="point"))
    for table in (
        pd.read_csv(io.StringIO(incomes(".")), sep="\t", dtype=str),
        pd.DataFrame({"income": INCOMES, "kids": 1}),
    ):
        assert right(run.predict(table).to_frame())
    typed = pd.DataFrame({"income": [7.125], "kids": [1]}, dtype=object)
    assert run.predict(typed).labels == ["low"]


def test_the_last_row_decides_the_mark_for_the_first(fit, answers, monkeypatch, capsys):
    run = fit(incomes(""))
    monkeypatch.setattr(textfiles, "BLOCK_BYTES", 500)
    assert right(answers(run, "0,5".join(incomes(".").rsplit("1", 1))))
    with pytest.raises(UserError, match="--decimal comma"):
        answers(run, incomes(","))
    with pytest.raises(UserError, match="line 202: '2,5' in column kids is not a number with a decimal point"):
        answers(run, incomes("").replace("\t1\t", "\t1.5\t", 1) + "1\t2,5\tlow\n")
    answers(run, incomes("."))
    assert "Far from the training data: income" in capsys.readouterr().err


def test_the_separator_the_unit_and_a_missing_header_are_remembered(fit, answers):
    rows = [f"{label} {income}kg\n" for label, income in zip(LABELS, INCOMES, strict=True)]
    run = fit("".join(rows), separator="space", header=False, target=1)
    assert right(answers(run, "".join(rows))) and right(answers(run, "".join(f"{income}\n" for income in INCOMES)))
    with pytest.raises(UserError, match="'12lb' in column 2 is not a number"):
        answers(run, "low 12lb\n")


def test_the_encoding_is_trainings_unless_the_file_is_unicode(fit, answers):
    text = "text,y\n" + "очень хорошо,pos\nочень плохо,neg\n" * 30
    run = fit(text.encode("cp1251"), method="single", kind="text", encoding="cp1251")
    for encoding in ("cp1251", "utf-8", "utf-16"):
        assert answers(run, text.encode(encoding))["prediction"].tolist() == ["pos", "neg"] * 30
        assert answers(run, "очень плохо\n".encode(encoding), "lines.txt")["prediction"].tolist() == ["neg"]


def test_texts_get_one_row_each_and_json_lines_give_their_field(fit, answers):
    run = fit("text,y\n" + "good café,pos\nbad film,neg\n" * 30, method="single", kind="text")
    found = answers(run, 'text\ngood café\n""\nText\n\nbad, film\n\n')
    assert found["prediction"].tolist()[::4] == ["pos", "neg"] and len(found) == 5
    lines = '{"text": "good caf\\u00e9", "y": "bad film bad film"}\n{"id": 2, "text": "bad film"}\n'
    assert answers(run, lines, "new.jsonl")["prediction"].tolist() == ["pos", "neg"]


def test_a_kept_column_is_the_one_of_that_name(fit, answers):
    run, text = fit(incomes("")), "income,Income %,kids\n7000,3,1\n"
    assert answers(run, text, keep=["Income %"])["Income %"].tolist() == [3]
    with pytest.raises(UserError, match="no header line with the column income"):
        answers(run, "Income %,kids\n3,1\n")


@pytest.mark.slow
def test_a_gap_can_tell_the_label_and_the_export_agrees(fit, answers, tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    table = pd.DataFrame({"offer": np.where(LABELS == "high", 1.0, -999.0), "y": LABELS})
    run = fit(table.to_csv(index=False), method="single", missing=[-999])
    found = answers(run, table.to_csv(index=False))
    assert right(found)
    run.export(tmp_path / "model.onnx")
    session = runtime.InferenceSession(tmp_path / "model.onnx")
    for gap in (-999.0, np.nan, np.inf):
        (probs,) = session.run(["probs"], {"numbers": table[["offer"]].replace(-999, gap).to_numpy()})
        np.testing.assert_allclose(probs, found[["p_high", "p_low"]], atol=1e-5)


@pytest.mark.parametrize(
    "retyped",
    [
        lambda table: table,
        lambda table: table.astype(object),
        lambda table: table.astype("category"),
        lambda table: table.convert_dtypes(),
        lambda table: table.convert_dtypes(dtype_backend="pyarrow"),
        lambda table: table.assign(day=pd.to_datetime(table["day"]), n=table["n"].astype("float32")),
    ],
    ids=["as read", "object", "category", "nullable", "arrow", "dates"],
)
def test_a_data_frame_gives_what_its_file_gives(fit, answers, retyped, capsys):
    columns = {"stone": ["None", "Brick"], "zip": ["007", "010", "120"], "new": ["TRUE", "FALSE"]}
    columns |= {"day": ["2024-01-01", "2024-01-02"], "n": ["1.5", "", "inf", "4"]}
    table = pd.DataFrame({name: RANDOM.choice(values, 200) for name, values in columns.items()})
    text = table.assign(y=LABELS).to_csv(index=False)
    run = fit(text, categories=["zip", "day"])
    found = run.predict(retyped(pd.read_csv(io.StringIO(text))))
    np.testing.assert_allclose(found.probs, answers(run, text)[["p_high", "p_low"]], atol=1e-6)
    assert "does not know" not in capsys.readouterr().err


def test_gaps_that_may_have_been_words_get_a_warning(fit, capsys):
    text = pd.DataFrame({"stone": RANDOM.choice(["None", "", "Brick"], 200), "y": LABELS}).to_csv(index=False)
    fit(text).predict(pd.read_csv(io.StringIO(text)))
    assert "stone (missing values, which pandas also makes of None)" in capsys.readouterr().err


@pytest.mark.parametrize("dtype", [object, str, "Float64", "category"])
def test_the_classifier_finds_numbers_in_any_dtype(dtype):
    table = pd.DataFrame({"income": INCOMES + 0.5})
    plain, other = (ensembles.EnsembleClassifier("logistic").fit(each, LABELS) for each in (table, table.astype(dtype)))
    np.testing.assert_allclose(other.predict_proba((table + 1).astype(dtype)), plain.predict_proba(table + 1))


def test_a_classifier_that_was_pickled_before_a_setting_existed_still_predicts():
    model = ensembles.EnsembleClassifier("single", epochs=1).fit(INCOMES[:, None], LABELS)
    expected = model.predict_proba(INCOMES[:, None])
    del vars(model.model_.preprocessor)["flagged"], vars(model.model_)["conventions"]
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(INCOMES[:, None]), expected)


def test_the_callers_random_state_is_left_alone(fit):
    def draws(work):
        random.seed(1), np.random.seed(1), torch.manual_seed(1)
        work()
        return random.random(), np.random.random(), torch.rand(1).item()

    run, table = fit(incomes(""), method="mc_dropout"), pd.DataFrame({"income": INCOMES, "kids": 1})
    works = (
        lambda: fit(incomes(""), method="sane"),
        lambda: ensembles.load(run),
        lambda: run.predict(table),
        lambda: ensembles.EnsembleClassifier(epochs=1).fit(table, LABELS).predict(table),
    )
    assert [draws(work) for work in works] == [draws(lambda: None)] * len(works)


def test_trees_that_cannot_split_say_so(fit, capsys):
    pytest.importorskip("lightgbm")
    fit("".join(incomes("").splitlines(keepends=True)[:31]), method="lightgbm")
    assert "No tree has split the 21 training rows" in capsys.readouterr().err
    fit(incomes(""), method="lightgbm")
    assert "No tree" not in capsys.readouterr().err


def test_a_tagger_finds_the_words_column_of_a_new_file(fit, tmp_path):
    sentence = "".join(
        f"{n}\t{word}\t_\t{tag}" + "\t_" * 6 + "\n" for n, word, tag in ((1, "Go", "V"), (2, "home", "N"))
    )
    run = fit(f"{sentence}\n" * 40, "t.conllu", "single", "conll")
    for text in (sentence, "Go X\nhome X\n\nGo X\nhome X\n", "Go\nhome\n"):
        run.predict_file(save(tmp_path / "new.txt", text), tmp_path / "out.csv")
        assert pd.read_csv(tmp_path / "out.csv")[["word", "prediction"]].values.tolist()[:2] == [
            ["Go", "V"],
            ["home", "N"],
        ]


def grey(level, dtype=np.uint16):
    return Image.fromarray(np.full((8, 8), level, dtype))


def test_deep_images_share_the_training_images_white(tmp_path, capsys):
    folder = photos(tmp_path / "photos", 4)
    for name, level in (("blue", 819), ("red", 4095)):
        save(folder / name / "deep.png", encoded(Image.fromarray(np.full((8, 8), level, np.uint16))))
    assert corpus("image_folder", folder).raw.values[[4, 9], 0, 0, 0].tolist() == [51, 255]
    dataset = {"name": "image_folder", "path": folder}
    run = ensembles.train("backbone.widths=[4]", method="single", dataset=dataset, budget="smoke", runs_dir=tmp_path)
    probs = run.predict([folder / "blue/deep.png", np.full((8, 8), 51, np.uint8)]).probs
    np.testing.assert_allclose(probs[0], probs[1], atol=1e-6)
    run.predict_file(save(folder / "red/photo.heic", "").parent, tmp_path / "out.csv")
    assert "Left out as no images: photo.heic" in capsys.readouterr().err


def test_a_model_of_8_bit_images_refuses_those_that_it_would_read_as_nearly_black(tmp_path, monkeypatch):
    dataset = {"name": "image_folder", "path": photos(tmp_path / "photos", 4)}
    run = ensembles.train("backbone.widths=[4]", method="single", dataset=dataset, budget="smoke", runs_dir=tmp_path)
    monkeypatch.setattr("ensembles.serving.inputs.EXAMPLES_PER_BLOCK", 1)
    out = tmp_path / "out.csv"

    save(tmp_path / "new/a.png", encoded(grey(200, np.uint8)))
    for level, white in ((200, "255"), (3000, "4,095"), (12000, "16,383")):
        scan = save(tmp_path / "new/scan.png", encoded(grey(level)))
        refusal = f"would be read as nearly black.* up to {white}.*Scale yours to 8 bits"
        with pytest.raises(UserError, match=f"scan.png {refusal}"):
            run.predict_file(tmp_path / "new", out)
        with pytest.raises(UserError, match=f"scan.png {refusal}"):
            run.predict([scan])
        with pytest.raises(UserError, match=f"Image 2 {refusal}"):
            run.predict([grey(200, np.uint8), grey(level)])
    pd.DataFrame({"image": [encoded(grey(3000))]}).to_parquet(tmp_path / "new.parquet")
    with pytest.raises(UserError, match="row 1 would be read as nearly black"):
        run.predict_file(tmp_path / "new.parquet", out)
    assert not out.exists()

    # Level 257 of 16 bits is level 1 of 8 bits. A dark image among bright ones is no fault, and nor are floats.
    expected = run.predict([grey(10, np.uint8), grey(200, np.uint8)]).probs
    np.testing.assert_allclose(run.predict([grey(10 * 257), grey(200 * 257)]).probs, expected, atol=1e-6)
    np.testing.assert_allclose(run.predict([grey(10, np.float32), grey(200, np.float32)]).probs, expected, atol=1e-6)
    save(tmp_path / "new/white.png", encoded(grey(65535)))
    assert run.predict_file(tmp_path / "new", out) == 3


def trained_on_levels(tmp_path, dim, bright, dtype=np.uint16):
    for name, level in (("dim", dim), ("bright", bright)):
        for number in range(12):
            pixels = np.full((8, 8), level, dtype)
            pixels[number // 8, number % 8] = 0
            (tmp_path / "scans" / name).mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels).save(tmp_path / "scans" / name / f"{number}.tif")
    dataset = {"name": "image_folder", "path": tmp_path / "scans"}
    run = ensembles.train("backbone.widths=[4]", method="single", dataset=dataset, budget="smoke", runs_dir=tmp_path)
    return ensembles.load(run.folder)


@pytest.mark.parametrize(
    ("trained", "new", "refusal"),
    [
        ((20000, 60000), grey(3000), "nearly black.* up to 4,095, and white was 65,535"),
        ((20000, 60000), grey(0.8, np.float32), "nearly black.* up to 1, and white was 65,535"),
        ((1500, 4000), grey(60000), "too bright.* up to 65,535, and white was 4,095"),
        ((0.3, 0.9, np.float32), grey(200, np.float32), "too bright.* up to 255, and white was 1 "),
    ],
    ids=["12 bits for 16", "floats for 16 bits", "16 bits for 12", "floats to 255 for floats to 1"],
)
def test_a_model_of_deep_images_refuses_those_of_another_depth(tmp_path, trained, new, refusal):
    run = trained_on_levels(tmp_path, *trained)
    new.save(tmp_path / "scan.tif")
    with pytest.raises(UserError, match=f"scan.tif would be read as {refusal}"):
        run.predict_file(tmp_path / "scan.tif", tmp_path / "out.csv")
    with pytest.raises(UserError, match=f"Image 1 would be read as {refusal}"):
        run.predict([new])
    assert not (tmp_path / "out.csv").exists()
    assert run.predict_file(tmp_path / "scans", tmp_path / "out.csv") == 24


def test_a_model_that_was_trained_on_dim_images_reads_one_alone(tmp_path, capsys):
    run = trained_on_levels(tmp_path, 10 * 257, 250 * 257)
    expected = run.predict([grey(10, np.uint8)]).probs
    np.testing.assert_allclose(run.predict([grey(10 * 257)]).probs, expected, atol=1e-6)
    assert "If they have fewer bits" in capsys.readouterr().err
    run.predict([grey(0)])
    run.predict([grey(100 * 257)])
    assert "These images" not in capsys.readouterr().err


def test_a_column_in_another_unit_is_reported_and_a_missing_header_is_asked_for(fit, answers, capsys):
    run = fit(pd.DataFrame({"share": [f"{income // 100}%" for income in INCOMES], "y": LABELS}).to_csv(index=False))
    answers(run, "share\n10%\n90%\n")
    assert "Far from" not in capsys.readouterr().err
    answers(run, "share\n" + "0.002\n" * 10)
    assert "Far from the training data: share ('0.002' is read as 0.002)" in capsys.readouterr().err
    with pytest.raises(UserError, match="a header line with share"):
        answers(run, "10%\n90%\n", header=False)


def test_a_tagger_reads_a_csv_as_a_table_and_refuses_a_row_without_words(answers, train):
    tagger = ensembles.load(train("dataset=toy_tags method=single dataset.limit=16 train.epochs=1").folder.path)
    found = answers(tagger, "id,text\n1,Ada left\n2,Bo\n")
    assert (found["sentence"].tolist(), found["word"].tolist()) == ([1, 1, 2], ["Ada", "left", "Bo"])
    with pytest.raises(UserError, match="2: tokens holds no words"):
        answers(tagger, '{"tokens": ["Ada"]}\n{"id": 2}\n', name="new.jsonl")
