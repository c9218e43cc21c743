"""Stand-ins for a model hub, on the loopback interface."""

import threading
from contextlib import contextmanager
from http.server import ThreadingHTTPServer


@contextmanager
def serving(handler):
    """The running server, with its `url` and an empty list `asked` for the handler to fill."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.url, server.asked = f"http://127.0.0.1:{server.server_port}", []
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.shutdown()


def machine_without_weights(server, cache):
    """The environment of a command that must download from `server`."""
    return {
        "FACECOV_CACHE": str(cache),
        "FACECOV_MODELS": "",
        "HF_ENDPOINT": server.url,
        "no_proxy": "127.0.0.1",
    }
