import functools
import hashlib
import http.server
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from ensembles.core.errors import MissingData
from ensembles.store.atomic import locked
from ensembles.store.downloads import from_url
from ensembles.store.resources import Resources, Source
from tests.support import train_py

CONTENT = b"a,b\n1,2\n"
CHECKSUM = f"sha256:{hashlib.sha256(CONTENT).hexdigest()}"


@pytest.fixture
def server(tmp_path):
    (tmp_path / "served.csv").write_bytes(CONTENT)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as httpd:
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{httpd.server_port}"
        httpd.shutdown()


@pytest.fixture
def resources(tmp_path):
    return Resources(tmp_path / "data", cache_dir=tmp_path / "cache")


def source(url, checksum=CHECKSUM):
    return Source("set", [["table.csv"]], "the archive", from_url(url, "table.csv", checksum))


def test_a_download_happens_once_and_a_local_copy_wins(server, resources, tmp_path):
    wanted = source(f"{server}/served.csv")
    (path,) = resources.find(wanted)
    assert path.read_bytes() == CONTENT and not resources.data_dir.exists()
    (tmp_path / "served.csv").unlink()
    assert resources.find(wanted) == [path]
    (local := resources.data_dir / "set").mkdir(parents=True)
    (local / "table.csv").write_text("mine")
    assert resources.find(wanted) == [local / "table.csv"]


@pytest.mark.parametrize(
    ("file", "checksum", "cause"), [("served.csv", "md5:00", "checksum is wrong"), ("gone.csv", CHECKSUM, "status 404")]
)
def test_a_failed_download_says_which_file_to_put_where(file, checksum, cause, server, resources):
    with pytest.raises(MissingData, match=rf"{cause}.*\nPut table.csv in .*data/set \(from the archive\)"):
        resources.find(source(f"{server}/{file}", checksum))
    assert not list(resources.cache_dir.rglob("table.csv"))


@pytest.mark.slow
def test_an_unreachable_hub_says_which_file_to_put_where(tmp_path):
    environment = {"HF_ENDPOINT": "http://127.0.0.1:9", "ENSEMBLES_CACHE": str(tmp_path)}
    process = train_py("dataset=cifar10 data_dir=empty", cwd=tmp_path, **environment)
    assert process.returncode == 1 and "Traceback" not in process.stderr
    assert (
        f"Put train-00000-of-00001.parquet and test-00000-of-00001.parquet in {tmp_path}/empty/cifar10"
        in process.stderr
    )


def test_arrays_are_computed_once_and_again_when_damaged(resources, capsys):
    calls = []

    def compute():
        calls.append(threading.Event().wait(0.1))
        return {"a": np.arange(3)}

    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda _: resources.arrays("set", "key", compute)["a"].tolist(), range(3)))
    assert results == [[0, 1, 2]] * 3 and len(calls) == 1
    (resources.cache_dir / "set" / "key.npz").write_bytes(b"PK")
    assert resources.arrays("set", "key", compute)["a"].tolist() == [0, 1, 2]
    assert len(calls) == 2 and "damaged" in capsys.readouterr().err


def test_a_dead_processs_lock_blocks_nobody(tmp_path, capsys):
    hold = (
        "import pathlib; from ensembles.store.atomic import locked\nwith locked(pathlib.Path('run')): input('held\\n')"
    )
    with subprocess.Popen(
        [sys.executable, "-c", hold], cwd=tmp_path, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as holder:
        assert holder.stdout.readline().strip() == b"held"
        holder.kill()
    with locked(tmp_path / "run"):
        assert "waiting" not in capsys.readouterr().err
