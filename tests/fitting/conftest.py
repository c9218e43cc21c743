import os
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from support import populations


@pytest.fixture(scope="session")
def album(tmp_path_factory):
    return populations.write_album(tmp_path_factory.mktemp("album"))


@pytest.fixture
def device(tmp_path):
    """Another machine: an empty cache, no folder of models, and a hub that serves only `.folder`."""

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *arguments):
            server.asked.append(self.path)

    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(Handler, directory=os.fspath(tmp_path / "hub"))
    ) as server:
        server.asked, server.folder = [], tmp_path / "hub"
        server.env = {
            "FACECOV_CACHE": tmp_path / "empty cache",
            "FACECOV_MODELS": "",
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "no_proxy": "127.0.0.1",
        }
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()
