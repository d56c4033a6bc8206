"""Downloads over a connection that breaks, from a server on loopback."""

import hashlib
import http.server
import threading

import pytest

from ensembles.core.errors import MissingData
from ensembles.store import downloads
from ensembles.store.resources import Resources, Source

CONTENT = bytes(range(100))


class Unreliable(http.server.BaseHTTPRequestHandler):
    """Each entry of the server's `plan` is one answer: an error status, or how many bytes get through."""

    def do_GET(self):
        answer = self.server.plan.pop(0)
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        self.server.starts.append(start)
        start *= self.server.has_ranges
        if answer >= 400 or start >= len(CONTENT):
            return self.send_error(answer if answer >= 400 else 416)
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", len(CONTENT) - start)
        self.end_headers()
        self.wfile.write(CONTENT[start : start + answer])


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(downloads, "CHUNK_BYTES", 10)
    monkeypatch.setattr(downloads, "PAUSES", (0, 0))
    with http.server.HTTPServer(("127.0.0.1", 0), Unreliable) as httpd:
        httpd.starts, httpd.has_ranges = [], True
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        yield httpd
        httpd.shutdown()


@pytest.fixture
def fetch(server, tmp_path):
    def fetch(*plan, checksum=hashlib.sha256(CONTENT).hexdigest()):  # noqa: B008
        server.plan = list(plan)
        download = downloads.from_url(f"http://127.0.0.1:{server.server_port}/file", "file", f"sha256:{checksum}")
        (path,) = Resources(tmp_path / "data", cache_dir=tmp_path).find(Source("set", [["file"]], "there", download))
        assert not list(tmp_path.rglob("*.part"))
        return path.read_bytes()

    return fetch


@pytest.mark.parametrize(("has_ranges", "starts"), [(True, [0, 30, 30, 50, 70]), (False, [0, 30, 30, 40, 50])])
def test_a_broken_download_goes_on(has_ranges, starts, server, fetch):
    server.has_ranges = has_ranges
    assert fetch(30, 503, *((20, 20) if has_ranges else (40, 50)), 100) == CONTENT and server.starts == starts


@pytest.mark.parametrize(("checksum", "start"), [(hashlib.sha256(CONTENT).hexdigest(), 30), ("", 0)])
def test_the_next_command_goes_on_where_one_gave_up_if_a_checksum_guards_it(checksum, start, server, fetch):
    with pytest.raises(MissingData, match="status 503"):
        fetch(30, 503, 503, checksum=checksum)
    assert fetch(100, checksum=checksum) == CONTENT and server.starts == [0, 30, 30, start]


@pytest.mark.parametrize("kept", [b"x" * 30, CONTENT])
def test_a_kept_part_is_judged_by_the_checksum(kept, fetch, tmp_path):
    with pytest.raises(MissingData):
        fetch(30, 404)
    next(tmp_path.rglob("*.part")).write_bytes(kept)
    if kept != CONTENT:
        with pytest.raises(MissingData, match="checksum is wrong"):
            fetch(100)
    assert fetch(100) == CONTENT


def test_a_server_that_never_answers_is_not_asked_again(server, fetch, capsys):
    server.RequestHandlerClass = lambda *_: None  # It closes each connection at once.
    with pytest.raises(MissingData, match="ConnectionError"):
        fetch()
    assert "trying again" not in capsys.readouterr().err
