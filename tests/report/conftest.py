import pytest

from ensembles.experiments.records import Records


@pytest.fixture
def records(tmp_path):
    return Records(tmp_path / "paper/records")
