import os
from functools import partial
from http.server import SimpleHTTPRequestHandler

import pytest

from support import populations
from support.servers import machine_without_weights, serving


@pytest.fixture(scope="session")
def album(tmp_path_factory):
    return populations.write_album(tmp_path_factory.mktemp("album"))


@pytest.fixture
def device(tmp_path):
    """Another machine: an empty cache, no folder of models, and a hub that serves only `.folder`."""

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *arguments):
            server.asked.append(self.path)

    with serving(partial(Handler, directory=os.fspath(tmp_path / "hub"))) as server:
        server.folder = tmp_path / "hub"
        server.env = machine_without_weights(server, tmp_path / "empty cache")
        yield server
