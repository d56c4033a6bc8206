import json

import numpy as np
import pandas as pd
import pytest

from ensembles.commands.export import command
from ensembles.core.errors import UserError
from ensembles.data.readers.cells import Words
from ensembles.data.readers.column_types import Category
from ensembles.methods.ensemble import Average
from ensembles.serving import onnx_strings
from ensembles.serving.onnx_model import OPSET
from tests.own_support import customers, save
from tests.support import TINY, methods_for, prepared

runtime = pytest.importorskip("onnxruntime")
pytest.importorskip("onnxscript")


def exported(job, path):
    assert command([str(job.folder.path), "--out", str(path)]) == 0
    return runtime.InferenceSession(path, providers=["CPUExecutionProvider"])


def check(job, session, feed):
    stored = job.folder.predictions()
    for name, output in zip(("probs", "member_probs", "weights"), session.run(None, feed), strict=True):
        np.testing.assert_allclose(output, stored[name], atol=1e-5, err_msg=job.folder.path.name)


@pytest.mark.slow
def test_raw_columns_give_the_stored_predictions_under_the_mixtures_own_rule(train, tmp_path):
    path = save(tmp_path / "t.csv", customers())
    test = save(tmp_path / "test.csv", customers(6).replace("Zürich", "Bern", 1))
    job = train(
        f"dataset=csv dataset.path={path} dataset.test_path={test} dataset.target=Churn method=moe K=2",
        "train.epochs=3",
    )
    session, table = exported(job, tmp_path / "m.onnx"), pd.read_csv(test, keep_default_na=False, na_values=[""])
    about = {name: json.loads(value) for name, value in session.get_modelmeta().custom_metadata_map.items()}
    assert about["classes"] == ["No", "Yes"] and about["numbers"] == ["tenure", "total"]
    feed = {"numbers": table[about["numbers"]].to_numpy(float), "categories": table[[*about["categories"]]].to_numpy()}
    check(job, session, feed)
    assert b"site-packages" not in (tmp_path / "m.onnx").read_bytes()


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (f"{TINY['text']} method=single", "Only models of tables and images"),
        (f"{TINY['table']} method=oracle_specialists", "is an oracle"),
    ],
)
def test_refusals(train, overrides, message, tmp_path):
    with pytest.raises(UserError, match=message):
        exported(train(overrides, "budget=smoke"), tmp_path / "m.onnx")


@pytest.mark.slow
def test_a_rule_that_the_graph_lacks_is_refused(train, tmp_path, monkeypatch):
    job, plain = train(TINY["table"], "method=deep_ensemble K=2 budget=smoke"), Average.predict

    def first_member_decides(self, inputs, task):
        predictions = plain(self, inputs, task)
        return predictions | {"probs": predictions["member_probs"][:, 0]}

    monkeypatch.setattr(Average, "predict", first_member_decides)
    with pytest.raises(UserError, match="cannot be exported faithfully"):
        exported(job, tmp_path / "m.onnx")
    assert not (tmp_path / "m.onnx").exists()


@pytest.mark.slow
def test_every_class_of_ensemble(train, tmp_path):
    methods = [method for method in methods_for("table", neural=True) if "oracle" not in method]
    by_class = {type(prepared(case := f"{TINY['table']} method={method}")[1]): case for method in methods}
    cases = [*by_class.values(), f"{TINY['image']} method=packed", "dataset=higgs dataset.stand_in=true method=single"]
    cases.append("dataset=cifar10 dataset.stand_in=true backbone=resnet20 backbone.blocks=1 backbone.widths=[4]")
    for case in cases:
        job = train(case, "K=2 budget=smoke")
        data = job.config.dataset.prepare(job.corpus, 0, job.resources.device)
        values = np.asarray(data.raw.take(data.splits["test"].rows).values)
        feed = {"images": values} if data.shape.kind == "image" else {"numbers": values.astype(float)}
        check(job, exported(job, tmp_path / "m.onnx"), feed)


KNOWN = [
    "Basic",
    "Straße 5",
    "Café au lait",
    "",
    "7",
    "1.5",
    "it's (a+b)",
    "2024-01-31",
    "m²",
    "True",
    "no",
    "AA",
    "Aa",
]
SPELLINGS = [
    *(
        "STRASSE  5",
        "Cafe\u0301\u00a0au lait.",
        "ＢＡＳＩＣ",
        "7.0",
        "7.",
        "1,5",
        "1.50",
        "IT’S (A+B)",
        "M²",
        "m2",
        "ⓑasic",
    ),
    *("2024-01-31T00:00:00", "1", "0,0", "YES", "false.", "aa", "Basics", "Basic\nBasic", "\t", "x"),
]


@pytest.mark.parametrize("spelling", ["exact", "cased", "any"])
@pytest.mark.parametrize("known", [KNOWN, []])
def test_the_export_finds_the_slot_that_predict_finds_for_any_spelling(spelling, known, monkeypatch):
    onnx = pytest.importorskip("onnx")
    monkeypatch.setattr(onnx_strings, "PATTERN_LENGTH", 100)
    category, helper = Category(spelling=spelling, flag=True), onnx.helper
    slots, found = (
        helper.make_tensor_value_info(name, onnx.TensorProto.INT64, ["N", 1]) for name in ("slots", "found")
    )
    graph = helper.make_graph([helper.make_node("Identity", ["slots"], ["found"])], "slots", [slots], [found])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=9)
    onnx_strings.take_strings(onnx, model, {"x": category}, {"x": known})

    cells = [form(cell) for cell in KNOWN + SPELLINGS for form in (str, str.upper, str.lower, " {}\u3000".format)]
    feed = {"categories": np.array(cells, object)[:, None]}
    (numbers,) = runtime.InferenceSession(model.SerializeToString()).run(None, feed)
    exported = dict(zip(cells, np.array([*known, None])[numbers[:, 0]], strict=True))
    predicted = category.values(Words(pd.Series(cells, dtype="string")), known)
    assert exported == {cell: value if value in known else None for cell, value in zip(cells, predicted, strict=True)}
    if known and spelling == "any":
        assert [exported[cell] for cell in ("BASIC", " Basic\u3000", "STRASSE  5", "1", "x")] == [
            *("Basic", "Basic", "Straße 5", "True", None)
        ]
