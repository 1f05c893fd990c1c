import hashlib
import socket
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace

import pooch
import pytest

from uq_nlp.data import DanPlusDataModule
from uq_nlp.data.download import RemoteFile
from uq_nlp.errors import InputError

CONTENT = b"Oslo\tB-LOC\tO\n\nhej\tO\tO\n\n" * 500
SHA256 = hashlib.sha256(CONTENT).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        is_busy = self.path.startswith("/busy") and len(self.server.requests) < 3
        self.send_response(404 if self.path.startswith("/missing") else 429 if is_busy else 200)
        self.send_header("Content-Length", str(len(CONTENT)))
        self.end_headers()
        self.wfile.write(CONTENT[:100] if self.path.startswith("/cut") else CONTENT)

    def log_message(self, *args):
        pass


@pytest.fixture(autouse=True)
def _no_waiting(monkeypatch):
    monkeypatch.setattr(pooch.core, "time", SimpleNamespace(sleep=lambda seconds: None))


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as running:
        running.requests, running.url = [], f"http://127.0.0.1:{running.server_port}"
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()


def test_a_corpus_is_downloaded_once_into_the_data_folder(server, monkeypatch):
    files = {split: RemoteFile(f"{server.url}/{split}.tsv", SHA256) for split in DanPlusDataModule.files}
    monkeypatch.setattr(DanPlusDataModule, "files", files)
    monkeypatch.setenv("UQ_NLP_DATA", "cache")
    for _ in range(2):
        datamodule = DanPlusDataModule(tokenizer="train")
        datamodule.prepare_data()
        datamodule.setup()
    assert len(server.requests) == 5
    assert Path("cache/danplus/train.tsv").read_bytes() == CONTENT
    assert len(datamodule.splits["test"]) == 1000


def test_too_many_requests_is_tried_again(server):
    assert RemoteFile(f"{server.url}/busy", SHA256).fetch(Path()).read_bytes() == CONTENT
    assert len(server.requests) == 3


def test_a_git_blob_id_verifies_a_download(server):
    blob = subprocess.run(["git", "hash-object", "--stdin"], input=CONTENT, capture_output=True, check=True).stdout
    assert RemoteFile(f"{server.url}/a", blob.decode().strip(), "git-blob").fetch(Path()).read_bytes() == CONTENT


@pytest.mark.parametrize(
    ("name", "checksum", "message"),
    [("a", "0" * 64, "checksum .* was discarded"), ("missing", SHA256, "HTTP status 404"), ("cut", SHA256, "failed")],
)
def test_a_broken_download_leaves_nothing(server, name, checksum, message):
    with pytest.raises(InputError, match=message):
        RemoteFile(f"{server.url}/{name}", checksum).fetch(Path("cache"))
    assert list(Path("cache").iterdir()) == []


def test_no_network_says_where_to_put_the_file(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match=r"connection failed.\nCheck the network.*UQ_NLP_DATA"):
            RemoteFile(f"http://127.0.0.1:{deaf.getsockname()[1]}/a", SHA256).fetch(Path("cache"))
