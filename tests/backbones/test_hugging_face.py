"""backbone=hf, held to transformers' own models. Most tests use a random BERT that reads nine pieces at a time."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import roc_auc_score

import ensembles
from ensembles.core.errors import MissingData, UserError
from ensembles.core.examples import PAIR_SEPARATOR, Raw
from ensembles.data.pieces import Pieces
from ensembles.frozen.hugging_face import MODEL_TYPES, load_checkpoint
from ensembles.methods.mc_dropout import SequenceDropout
from ensembles.store.resources import Resources
from tests.own_support import reviews, save, sentences
from tests.support import config, prepared, real_data, rewrite, run
from tests.text_support import PIECES, write_bert

transformers = pytest.importorskip("transformers")

CPU = torch.device("cpu")
SMALL_BERT = "google/bert_uncased_L-2_H-128_A-2"
TEXT = "dataset=toy_text dataset.limit=16 train.batch_size=8 train.epochs=2"
TAGS = "dataset=toy_tags dataset.limit=16 train.batch_size=8 train.epochs=2"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    home = tmp_path_factory.mktemp("encoder")
    write_bert(home)
    return home / "pretrained" / "tiny"


@pytest.fixture(scope="module")
def hf(folder):
    return f"backbone=hf backbone.model={folder}"


@pytest.fixture
def small_bert():
    try:
        return load_checkpoint(SMALL_BERT, Resources(real_data("rotten"))).bert.folder
    except MissingData:
        pytest.skip(f"needs {SMALL_BERT}")


def inputs_of(folder, examples, tagging=False):
    blueprint = load_checkpoint(str(folder), Resources(folder)).blueprint(256)
    column = Pieces(blueprint=blueprint, tagging=tagging).column(Raw(examples), CPU)
    return column.take(np.arange(len(examples)), augment=False)


def ids_of(*pieces):
    return torch.tensor([[PIECES.index(piece) for piece in pieces]])


@pytest.mark.parametrize(
    "examples",
    [
        [["The cats sat."], ["cat"], [""], ["the cat sat on the mat " * 3]],
        [["The cats", "sat."], ["cat", "the cat sat on the mat " * 3]],
    ],
)
@torch.no_grad()
def test_texts_and_pairs_get_the_scores_of_transformers_own_classifier(examples, folder, hf):
    network = prepared(TEXT, hf, "method=single")[1].eval().members[0].network
    theirs = transformers.AutoModelForSequenceClassification.from_pretrained(folder).eval()
    theirs.classifier = network.output
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    columns = map(list, zip(*examples, strict=True))
    expected = theirs(**tokenizer(*columns, padding=True, truncation=True, max_length=9, return_tensors="pt")).logits
    found = network(inputs_of(folder, [PAIR_SEPARATOR.join(texts) for texts in examples]))
    torch.testing.assert_close(found, expected, atol=1e-6, rtol=1e-4)


@torch.no_grad()
def test_each_word_is_tagged_from_its_first_piece_also_beyond_the_models_length(folder, hf):
    network = prepared(TAGS, hf, "method=single")[1].eval().members[0].network
    bert = transformers.AutoModel.from_pretrained(folder).eval()
    long = ["The", "cats", "sat", "on", "the", "matters", "\u200b", "."]
    inputs = inputs_of(folder, [long, ["cats", "sat"]], tagging=True)
    windows = [
        bert(ids_of("[CLS]", "the", "cat", "##s", "sat", "on", "the", "[SEP]")).last_hidden_state[0, [1, 2, 4, 5, 6]],
        bert(ids_of("[CLS]", "mat", "##ter", "##s", "[UNK]", ".", "[SEP]")).last_hidden_state[0, [1, 4, 5]],
        bert(ids_of("[CLS]", "cat", "##s", "sat", "[SEP]")).last_hidden_state[0, [1, 3]],
    ]
    assert inputs["mask"].sum(1).tolist() == [8, 2]
    torch.testing.assert_close(network(inputs)[inputs["mask"]], network.output(torch.cat(windows)))


@torch.no_grad()
def test_single_ens_reads_its_tag_after_cls_and_adds_its_vector_to_the_pieces(folder, hf):
    ensemble = prepared(TEXT, hf, "method=single_ens K=2")[1].eval()
    bert = transformers.AutoModel.from_pretrained(folder).eval()
    pieces = bert.get_input_embeddings()(ids_of("[CLS]", "the", "cat", "[SEP]"))[0]
    found = ensemble.logits(inputs_of(folder, ["the cat", "the cat sat on the mat"]))[0]
    for k in range(2):
        moved = pieces + ensemble.vectors[k]
        sequence = torch.cat((moved[:1], ensemble.tags.weight[k : k + 1], moved[1:]))
        expected = ensemble.member.network.output(bert(inputs_embeds=sequence[None]).pooler_output[0])
        torch.testing.assert_close(found[k], expected)


@pytest.mark.parametrize("method", ["mc_dropout", "single_ens"])
@torch.no_grad()
def test_members_differ_and_ignore_the_other_sentences(method, folder, hf):
    ensemble = prepared(TAGS, hf, f"method={method} K=3")[1].eval()
    short, long = ["cats", "sat"], ["the", "cats", "sat"] * 5
    together = ensemble.logits(inputs_of(folder, [short, long], tagging=True))
    torch.testing.assert_close(together[0, :, :2], ensemble.logits(inputs_of(folder, [short], tagging=True))[0])
    torch.testing.assert_close(together[1], ensemble.logits(inputs_of(folder, [long], tagging=True))[0])
    assert not torch.allclose(together[:, 0], together[:, 1], atol=1e-4)


def test_a_members_mask_drops_at_the_rate_and_differs_between_pieces():
    torch.manual_seed(0)
    dropped = SequenceDropout(torch.nn.Dropout(0.1), rate=0.25, members=2).eval()(torch.ones(2, 50, 128))
    assert (dropped == 0).float().mean() == pytest.approx(0.25, abs=0.02)
    assert dropped.mean() == pytest.approx(1, abs=0.03)
    assert len(dropped.flatten(0, 1).unique(dim=0)) == 100


def assert_predicts_without_its_encoder(overrides, folder, tmp_path):
    own = shutil.copytree(folder, tmp_path / "encoder")
    job = run(overrides, f"backbone=hf backbone.model={own} K=2 runs_dir={tmp_path}")
    job.result()
    data, _, _, test = job.restored(job.folder)
    shutil.rmtree(own)
    found = ensembles.load(job.folder.path).predict(data.raw.take(test.rows).values)
    np.testing.assert_allclose(found.member_probs, job.folder.predictions()["member_probs"], atol=1e-6)


@pytest.mark.parametrize("overrides", [f"{TEXT} method=sane", f"{TAGS} method=mc_dropout"])
def test_the_runs_folder_alone_predicts(overrides, folder, tmp_path):
    assert_predicts_without_its_encoder(overrides, folder, tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize(
    "overrides",
    [
        *(f"{TEXT} method={name}" for name in ("mc_dropout", "single_ens", "sane_single_ens", "stacking", "blend")),
        *(f"{TAGS} method={name}" for name in ("deep_ensemble", "snapshot", "swa", "single_ens")),
    ],
)
def test_the_other_methods_predict_from_their_folders(overrides, folder, tmp_path):
    assert_predicts_without_its_encoder(overrides, folder, tmp_path)


def test_pairs_with_a_number_to_predict(hf, train, command, tmp_path):
    table = pd.DataFrame({"A": ["the cat", "mat"] * 20, "B": ["sat", "on", "cats", "the"] * 10, "y": np.arange(40) / 7})
    table.to_csv("pairs.csv", index=False)
    job = train(hf, "dataset=text dataset.path=pairs.csv dataset.target=y dataset.text=[A,B] method=single")
    trained = ensembles.load(job.folder.path)
    expected = trained.predict([("the cat", "sat"), ("mat", "on")]).mean
    assert trained.predict([("sat", "the cat")]).mean[0] != pytest.approx(expected[0], abs=1e-5)
    np.testing.assert_allclose(trained.predict(table[["y", "B", "A"]]).mean[:2], expected, rtol=1e-5)

    save(tmp_path / "other.csv", "second,first\nsat,the cat\non,mat\n")
    assert command(f"predict {job.folder.path} other.csv --column first,second --out out.csv")[0] == 0
    np.testing.assert_allclose(pd.read_csv("out.csv")["prediction"], expected, rtol=1e-5)
    assert "Name both columns" in command(f"predict {job.folder.path} other.csv --column first")[2]
    with pytest.raises(UserError, match="pairs of texts"):
        trained.predict(["on", "mat"])


def test_a_strangers_run_names_no_code_and_a_damaged_tokenizer_is_refused(hf, train, tmp_path):
    path = save(tmp_path / "tags.txt", sentences(10))
    theirs = train(hf, f"dataset=conll dataset.path={path} method=single train.epochs=1").folder.path
    expected = ensembles.load(theirs).predict(["Ada lives in Paris."])
    assert expected.words == [["Ada", "lives", "in", "Paris", "."]]
    description = json.loads((theirs / "model.json").read_text())
    architecture = description["preprocessor"]["blueprint"]["architecture"]

    marker = tmp_path / "marker"
    (theirs / "custom.py").write_text(f"open({str(marker)!r}, 'w')\n")
    architecture |= {"auto_map": {"AutoModel": "custom.Model"}, "_name_or_path": str(theirs)}
    architecture |= {"attn_implementation": "no such kernel", "_attn_implementation": "no such kernel"}
    rewrite(theirs, "model.json", description)
    np.testing.assert_equal(ensembles.load(theirs).predict(expected.words).probs, expected.probs)
    assert not marker.exists()

    architecture["model_type"] = "unknown"
    rewrite(theirs, "model.json", description)
    with pytest.raises(UserError, match="model of type unknown"):
        ensembles.load(theirs)

    (theirs / "model.json").write_text((theirs / "model.json").read_text().replace("##ter", "##tor"))
    with pytest.raises(UserError, match="checksum"):
        ensembles.load(theirs)


def test_the_encoders_settings_and_weights_are_part_of_a_runs_identity(tmp_path):
    def identity():
        return run(TEXT, f"method=single backbone=hf backbone.model={tmp_path}/pretrained/tiny").id

    write_bert(tmp_path)
    first = identity()
    write_bert(tmp_path, seed=1)
    second = identity()
    path = tmp_path / "pretrained/tiny/config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"hidden_dropout_prob": 0.3}))
    assert len({first, second, identity()}) == 3


def test_the_note_on_cut_texts_counts_pieces_and_not_words(hf, tmp_path):
    path = save(tmp_path / "reviews.csv", reviews() + f"60,{'cats ' * 4},pos\n")
    job = run(hf, f"dataset=text dataset.path={path} dataset.target=label dataset.max_words=2 method=single")
    (note,) = (note for note in job.prepare(job.trainer()).data.notes if "cut" in note)
    assert "9 pieces" in note and note.endswith(" 1 texts")


@pytest.mark.parametrize(
    ("model", "message"),
    [("null", "needs a hub id or a folder"), ("./absent", "is not a folder"), (".", "has no config.json")],
)
def test_a_wrong_model_is_refused(model, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UserError, match=message):
        run(TEXT, f"method=single backbone=hf backbone.model={model}")


def test_a_folder_without_the_models_own_tokenizer_is_refused(folder, tmp_path):
    own = shutil.copytree(folder, tmp_path / "encoder")
    (own / "vocab.txt").write_text("\n".join([*PIECES, "dog"]))
    with pytest.raises(UserError, match="has 14 pieces, and its model has 13"):
        load_checkpoint(str(own), Resources(tmp_path))
    (own / "vocab.txt").unlink()
    with pytest.raises(UserError, match=r"has no tokenizer\.json"):
        load_checkpoint(str(own), Resources(tmp_path))


@pytest.mark.parametrize("dataset", ["rotten", "text", "conll", "conll2003", "toy_text"])
def test_every_data_set_gets_the_recipe_for_fine_tuning(dataset):
    recipe = config(f"dataset={dataset} backbone=hf method=single").train
    assert (recipe.epochs, recipe.lr, recipe.clip, recipe.patience) == (3, 3e-5, 1.0, None)
    assert recipe.select == ("f1" if "conll" in dataset else "accuracy")


@pytest.mark.slow
@pytest.mark.parametrize("model_type", MODEL_TYPES)
def test_every_architecture_starts_from_its_checkpoint_and_trains(model_type, folder, train, tmp_path):
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "max_position_embeddings": 12}
    if model_type == "deberta-v2":  # As in DeBERTa-v3.
        sizes |= {"relative_attention": True, "position_buckets": 4, "share_att_key": True, "pos_att_type": ["c2p"]}
    settings = transformers.AutoConfig.for_model(model_type, vocab_size=len(PIECES), pad_token_id=0, **sizes)
    theirs = transformers.AutoModel.from_config(settings).eval()
    theirs.save_pretrained(tmp_path / "model")
    transformers.AutoTokenizer.from_pretrained(folder).save_pretrained(tmp_path / "model")
    hf = f"backbone=hf backbone.model={tmp_path / 'model'}"

    network = prepared(TEXT, hf, "method=single")[1].eval().members[0].network
    inputs = inputs_of(tmp_path / "model", ["the cats", "the cat sat on the mat"])
    expected = theirs(ids_of("[CLS]", "the", "cat", "##s", "[SEP]")).last_hidden_state[0]
    torch.testing.assert_close(network.encode(network.embed(inputs)).values[0, :5], expected, atol=1e-4, rtol=1e-4)
    for overrides in (f"{TEXT} method=single_ens", f"{TAGS} method=mc_dropout"):
        member_probs = train(overrides, hf, "K=2 train.epochs=1").folder.predictions()["member_probs"]
        assert not np.array_equal(member_probs[:, 0], member_probs[:, 1])


@pytest.mark.slow
def test_the_single_model_scores_as_a_plain_transformers_loop_does(small_bert, train):
    recipe = "train.epochs=2 train.lr=3e-4 train.select=last"
    data = f"dataset=rotten dataset.limit=3200 data_dir={real_data('rotten')}"
    job = train(data, recipe, f"backbone=hf backbone.model={SMALL_BERT} method=single")
    data = job.config.dataset.prepare(job.corpus, 0, CPU)
    training, test = data.splits["train"], data.splits["test"]

    torch.manual_seed(0)
    tokenizer = transformers.AutoTokenizer.from_pretrained(small_bert)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(small_bert).train()
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-4, weight_decay=0.01, fused=True)
    schedule = transformers.get_linear_schedule_with_warmup(optimizer, num_warmup_steps=20, num_training_steps=200)

    def tokenized(rows):
        return tokenizer(data.raw.take(rows).values, padding=True, return_tensors="pt")

    for _ in range(2):
        for batch in torch.randperm(len(training)).split(32):
            model(**tokenized(training.rows[batch]), labels=training.labels[batch]).loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()
    with torch.no_grad():
        probs = model.eval()(**tokenized(test.rows)).logits.softmax(1)[:, 1]

    theirs, ours = roc_auc_score(test.truth, probs), job.folder.record()["metrics"]["test"]["auc"]
    print(f"AUC: ours {ours:.4f}, the plain loop's {theirs:.4f}")
    assert theirs > 0.75
    assert ours == pytest.approx(theirs, abs=0.02)
