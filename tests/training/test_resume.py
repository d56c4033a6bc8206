import numpy as np
import pytest

from tests.support import TINY, interrupt, methods_for, run, train_py

RECIPE = "K=2 budget=smoke train.epochs=10 train.batch_size=12"


def cases():
    """Every method of our loop on one kind of data, and one on tags for the sake of the CRF."""
    images = methods_for("image", neural=True)
    text = [name for name in methods_for("text", neural=True) if name not in images]
    return [
        ("image", images[::2]),
        ("image", [name for name in images[1::2] if name != "single"]),  # It would take the deep ensemble's member.
        ("text", text),
        ("tags", ["single", "single_ens"]),
        ("table", ["tabnet"]),
    ]


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "methods"), cases())
def test_interrupted_runs_resume_bit_for_bit_in_a_new_process(kind, methods, tmp_path, monkeypatch):
    pairs, recipe = [], RECIPE + (" method.train.epochs=4" if methods == ["tabnet"] else "")
    for method in methods:
        whole, cut = (
            run(TINY[kind], recipe, f"method={method} runs_dir={tmp_path / name}") for name in ("whole", "cut")
        )
        steps = whole.result()["cost"]["steps"]
        # In mid-epoch of the first stage, and again in the last stage: within a cycle, and while SWA averages.
        interrupt(cut, 11, monkeypatch)
        interrupt(cut, steps - 2 - 11, monkeypatch)
        pairs.append((whole, cut))

    process = train_py("-m", TINY[kind], recipe, f"method={','.join(methods)} runs_dir=cut device=cpu", cwd=tmp_path)
    assert process.returncode == 0, process.stderr
    assert process.stderr.count("Resuming") == len(methods)
    for whole, cut in pairs:
        np.testing.assert_equal(cut.folder.predictions(), whole.folder.predictions(), cut.folder.path.name)
        for name in ("history.jsonl", "model.safetensors"):
            assert (cut.folder.path / name).read_bytes() == (whole.folder.path / name).read_bytes(), cut.folder.path
        assert cut.folder.record()["cost"]["stages"] == whole.folder.record()["cost"]["stages"]
        assert not cut.folder.partial.exists()
