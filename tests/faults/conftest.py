import shutil
import threading
from http.server import BaseHTTPRequestHandler

import numpy as np
import pytest

from facecov.faces.table_io import write_table
from facecov.models.pack_io import load_pack
from support import populations, weights
from support.commands import run
from support.servers import machine_without_weights, serving


@pytest.fixture(scope="package")
def data(tmp_path_factory, default_weights):
    """An input for every command. The pack `small` is quick to prepare, and lacks its detector's weights."""
    folder = tmp_path_factory.mktemp("data")
    populations.write_album(folder / "people", people=2, each=2)
    for name, photo in (("a.png", "0.png"), ("b.png", "1.png")):
        shutil.copy(folder / "people/person 0" / photo, folder / name)
    (folder / "pairs.csv").write_text("a.png,b.png\n")
    write_table(populations.population(load_pack("default"), people=60, each=3), folder / "faces.parquet")
    scores = np.random.default_rng(0).normal(size=200)
    rows = (f"{row % 2},{score + row % 2},{'ab'[row // 100]}\n" for row, score in enumerate(scores))
    (folder / "scores.csv").write_text("label,score,site\n" + "".join(rows))
    (folder / "labelled.csv").write_text("path,subject,male\na.png,ann,0.1\nb.png,ann,0.2\n")
    (folder / "small").mkdir()
    populations.write_blue_network(folder / "small/blue.onnx")
    for arguments in (
        "models add small/blue.onnx --channels bgr --mean 0 0 0 --std 1 1 1",
        "models pack small/blue.toml --out small --no-weights",
    ):
        done = run("facecov", *arguments.split(), cwd=folder)
        assert done.returncode == 0, done.stderr
    return folder


@pytest.fixture
def hub(tmp_path, default_weights):
    """Serves the detector on the loopback interface, to a machine that has an empty cache and no weights."""
    content = (default_weights / weights.DETECTOR).read_bytes()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Length", len(content))
            self.end_headers()
            self.wfile.write(content[:1000])
            server.asked.append(self.path)
            server.started.set()
            if server.stalls:
                self.rfile.read(1)  # until the client is gone
            else:
                self.wfile.write(content[1000:])

        def log_message(self, *arguments):
            pass

    with serving(Handler) as server:
        server.stalls, server.started, server.cache = False, threading.Event(), tmp_path / "cache"
        server.env = machine_without_weights(server, server.cache)
        yield server
