import pytest
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra.types import RunMode
from omegaconf import OmegaConf

from ensembles.config.compose import compose, own_hydra
from ensembles.config.overrides import search_path


@pytest.fixture
def mine(tmp_path):
    (tmp_path / "mine/extra").mkdir(parents=True)
    (tmp_path / "mine/extra/quick.yaml").write_text("# @package _global_\ntrain: {clip: 2}\n")
    return tmp_path / "mine"


@pytest.mark.parametrize(
    ("overrides", "mode"),
    [
        ("K=4 method=single ++K=5 +dataset.x=[1] ~train.clip loss={s_c:2} dataset=toy_text seed=${K}", RunMode.RUN),
        ("method=single,sane seed=range(3) hydra.mode=MULTIRUN hydra.job.env_copy=[PATH] K=2", RunMode.MULTIRUN),
        ("+extra=quick MINE train.lr=0.5 hydra.job.config.override_dirname.exclude_keys=[train.lr]", RunMode.RUN),
    ],
)
def test_remembering_gives_what_hydras_own_loader_does(overrides, mode, mine, monkeypatch):
    words = [word for each in overrides.split() for word in (search_path(mine) if each == "MINE" else [each])]
    with own_hydra() as loader:
        loader.load_configuration("train", [*words, "seed=7", "+other=1"], mode).train.lr = 9
        monkeypatch.chdir(mine)
        ours = loader.load_configuration("train", words, mode)
        theirs = ConfigLoaderImpl(loader.get_search_path()).load_configuration("train", words, mode)
    assert OmegaConf.to_yaml(ours) == OmegaConf.to_yaml(theirs) and OmegaConf.is_struct(ours)


def test_an_edited_file_of_the_users_is_read_again(mine):
    words = ["+extra=quick", *search_path(mine)]
    assert compose(words)["train"]["clip"] == 2
    (mine / "extra/quick.yaml").write_text("# @package _global_\ntrain: {clip: 3}\n")
    assert compose(words)["train"]["clip"] == 3
