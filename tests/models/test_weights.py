"""Finding and fetching weights, against a server on the loopback interface."""

import hashlib
import io
import re
import socket
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler
from types import SimpleNamespace

import pytest
import requests

from facecov.errors import FacecovError
from facecov.models import download
from facecov.models.card import Publisher
from facecov.models.card_io import catalogue, load_card
from facecov.models.loading import open_model
from facecov.models.pack_io import load_pack
from facecov.models.weights import downloads_folder, find_weights, obtain_weights
from support.servers import serving

CONTENT = bytes(range(256)) * 100
PATH = "/maker/model/resolve/main/net.onnx"


def sha256(content):
    return hashlib.sha256(content).hexdigest()


CARD = replace(
    load_card("sface"), name="net", file="net.onnx", sha256=sha256(CONTENT), source=Publisher("maker/model")
)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        self.server.tokens.append(self.headers["Authorization"])
        self.server.ranges.append(self.headers["Range"])
        if self.server.faults:
            self.server.faults.pop(0)(self)
            return
        content = self.server.files.get(self.path)
        if isinstance(content, str):
            self.send_response(302)
            self.send_header("Location", content)
            self.end_headers()
            return
        if isinstance(content, tuple):
            self.send_response(content[0])
            self.send_header("X-Error-Message", content[1])
            self.end_headers()
            return
        self.send_response(404 if content is None else 200)
        self.send_header("Content-Length", len(content or b"") + self.server.withheld)
        self.end_headers()
        self.wfile.write(content or b"")

    def log_message(self, *arguments):
        pass


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FACECOV_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("FACECOV_MODELS", raising=False)


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    """The pauses between attempts, which take no time."""
    seconds = []
    monkeypatch.setattr("urllib3.util.retry.time", SimpleNamespace(sleep=seconds.append, time=time.time))
    return seconds


@pytest.fixture
def hub(monkeypatch):
    with serving(Handler) as server:
        server.files, server.tokens, server.withheld = {PATH: CONTENT}, [], 0
        server.faults, server.ranges = [], []
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        monkeypatch.setenv("no_proxy", "127.0.0.1,localhost")
        yield server


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "models" / "deep").mkdir(parents=True)
    return tmp_path / "models"


def kept():
    return [file.name for file in downloads_folder().iterdir() if file.suffix != ".lock"]


def archived(hub, members):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as writer:
        for name, content in members.items():
            writer.writestr(name, content)
    hub.files["/all.zip"] = archive.getvalue()
    return replace(
        CARD, source=Publisher(url=f"{hub.url}/all.zip", archive_sha256=sha256(archive.getvalue()))
    )


def test_many_callers_share_one_download_and_a_damaged_one_is_fetched_again(hub):
    with ThreadPoolExecutor(8) as pool:
        (file,) = set(pool.map(obtain_weights, [CARD] * 8))
    assert (file.read_bytes(), hub.asked) == (CONTENT, [PATH])
    file.write_bytes(CONTENT[:-1])
    file.with_name(".facecov-killed.part").write_bytes(CONTENT[:100])
    assert obtain_weights(CARD).read_bytes() == CONTENT
    assert kept() == [file.name]


def test_a_folder_is_matched_by_hash_under_any_name_before_any_download(hub, folder, monkeypatch):
    (folder / "net.onnx").write_bytes(b"an older version")
    (folder / "broken link.onnx").symlink_to("nowhere")
    wanted = folder / "deep" / "Rénamed (1).ONNX"
    wanted.write_bytes(CONTENT)
    assert find_weights(CARD) is None
    assert obtain_weights(CARD, [folder]) == wanted
    monkeypatch.setenv("FACECOV_MODELS", f"{folder / 'absent'}::{folder}")
    assert obtain_weights(CARD) == wanted
    assert hub.asked == []


def test_a_model_without_a_source_names_the_option_and_a_namesake(folder):
    (folder / "net.onnx").write_bytes(b"an older version")
    with pytest.raises(FacecovError, match=r"(?s)--models DIR.*net.onnx is damaged or another version"):
        obtain_weights(replace(CARD, source=None), [folder])


@pytest.mark.parametrize(
    ("content", "withheld", "cause"),
    [(None, 0, "404"), (b"<html>Log in</html>", 0, "SHA-256"), (CONTENT[:99], 500, "connection failed")],
)
def test_a_failed_download_keeps_nothing_and_gives_the_address(hub, content, withheld, cause):
    hub.files[PATH], hub.withheld = content, withheld
    with pytest.raises(FacecovError, match=rf"(?s){cause}.*--models DIR.*{hub.url}{PATH}"):
        obtain_weights(CARD)
    assert kept() == []


def test_one_failure_lists_all_of_a_packs_files(hub):
    pack = load_pack("default")
    with pytest.raises(FacecovError) as failure:
        open_model(pack.detector, device="cpu")
    for card in pack.cards:
        assert re.search(rf"{hub.url}/{card.source.repo}/resolve/\w+/{card.file}", str(failure.value))


def test_fetching_a_non_commercial_model_says_so(hub, caplog):
    obtain_weights(replace(CARD, non_commercial=True))
    assert "net is not for commercial use" in caplog.text


def test_a_cache_that_cannot_be_written_still_gives_the_file(hub, tmp_path, caplog):
    (tmp_path / "cache").touch()
    assert obtain_weights(CARD).read_bytes() == CONTENT
    assert "will not be kept" in caplog.text


def test_one_archive_serves_two_models_and_its_paths_are_ignored(hub, tmp_path):
    card = archived(hub, {"../../net.onnx": CONTENT, "all/other.onnx": b"other"})
    other = replace(card, name="other", file="other.onnx", sha256=sha256(b"other"))
    assert [obtain_weights(each).read_bytes() for each in (card, other)] == [CONTENT, b"other"]
    assert hub.asked == ["/all.zip"]
    assert {file.parent for file in tmp_path.rglob("*.onnx")} == {downloads_folder()}
    with pytest.raises(FacecovError, match=r"does not hold third\.onnx"):
        obtain_weights(replace(card, file="third.onnx", sha256=sha256(b"third")))


def test_an_archive_in_a_folder_needs_no_network(hub, folder):
    card = archived(hub, {"net.onnx": CONTENT})
    (folder / "all.zip").write_bytes(hub.files["/all.zip"])
    assert obtain_weights(card, [folder]).read_bytes() == CONTENT
    assert hub.asked == []


def test_the_size_limit_holds_for_a_download_and_for_an_archives_member(hub, monkeypatch):
    monkeypatch.setattr(download, "MAX_BYTES", len(CONTENT) - 1)
    for card in (CARD, archived(hub, {"net.onnx": CONTENT})):
        with pytest.raises(FacecovError, match="larger than the limit"):
            obtain_weights(card)
    assert [name[-4:] for name in kept()] == [".zip"]


def test_a_small_file_from_the_real_hub():
    card = replace(CARD, file="config.json", source=Publisher("timm/resnet18.a1_in1k"))
    try:
        response = requests.get(download.address(card), timeout=10)
        response.raise_for_status()
    except requests.RequestException as error:
        pytest.skip(f"the hub is unreachable: {type(error).__name__}")
    assert b"resnet18" in obtain_weights(replace(card, sha256=sha256(response.content))).read_bytes()


def test_the_token_goes_to_the_hub_and_not_to_the_host_of_its_files(hub, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "made-up")
    elsewhere = f"http://localhost:{hub.server_port}/stored"
    hub.files = {PATH: elsewhere, "/stored": CONTENT}
    assert obtain_weights(CARD).read_bytes() == CONTENT
    obtain_weights(CARD).unlink()
    assert obtain_weights(replace(CARD, source=Publisher(url=elsewhere))).read_bytes() == CONTENT
    assert hub.tokens == ["Bearer made-up", None, None]


def test_a_login_in_netrc_does_not_replace_the_token(hub, monkeypatch, tmp_path):
    (tmp_path / "netrc").write_text("default login anonymous password made-up\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setenv("HF_TOKEN", "made-up")
    monkeypatch.setenv("HF_ENDPOINT", hub.url.upper())
    hub.files = {PATH: "/renamed", "/renamed": CONTENT}
    assert obtain_weights(CARD).read_bytes() == CONTENT
    assert hub.tokens == ["Bearer made-up"] * 2


@pytest.mark.parametrize("token", ["“made-up”", "made-up\nmade-up"])
def test_a_badly_pasted_token_is_named_and_not_shown(hub, monkeypatch, token):
    monkeypatch.setenv("HF_TOKEN", token)
    with pytest.raises(FacecovError, match="HF_TOKEN holds") as refusal:
        obtain_weights(CARD)
    assert "made-up" not in str(refusal.value)


def test_the_hub_s_reason_for_a_refusal_is_passed_on(hub):
    hub.files = {PATH: (401, "This model is gated")}
    with pytest.raises(FacecovError, match=r"401 Unauthorized \(This model is gated\); check HF_TOKEN"):
        obtain_weights(CARD)


def test_offline_mode_asks_no_server(hub, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with pytest.raises(FacecovError, match=r"HF_HUB_OFFLINE is set.*--models DIR"):
        obtain_weights(CARD)
    assert not hub.asked


def busy(status, retry_after=None):
    def answer(handler):
        handler.send_response(status)
        if retry_after:
            handler.send_header("Retry-After", retry_after)
        handler.end_headers()

    return answer


def hang_up(handler):
    pass


def send_until(end, ranges=True):
    def answer(handler):
        start = int(handler.headers.get("Range", "bytes=0-")[6:-1]) if ranges else 0
        handler.send_response(206 if start else 200)
        handler.send_header("Content-Length", len(CONTENT) - start)
        handler.end_headers()
        handler.wfile.write(CONTENT[start:end])

    return answer


@pytest.mark.parametrize("fault", [busy(429), busy(503), busy(503, "soon"), hang_up, send_until(0)])
def test_a_passing_fault_is_retried_also_behind_a_redirect(hub, waits, fault):
    hub.faults = [fault] * 3
    with serving(Handler) as front:
        front.files, front.tokens, front.ranges, front.faults = {"/moved": hub.url + PATH}, [], [], []
        card = replace(CARD, source=Publisher(url=f"{front.url}/moved"))
        assert obtain_weights(card).read_bytes() == CONTENT
    assert waits == [1, 2]


def test_retry_after_is_honoured_in_seconds_and_as_a_date(hub, waits):
    hub.faults = [busy(429, "7"), busy(503, formatdate(time.time() + 100, usegmt=True))]
    assert obtain_weights(CARD).read_bytes() == CONTENT
    assert waits == [7, pytest.approx(90, abs=10)]


def test_a_long_retry_after_fails_at_once(hub, waits):
    hub.faults = [busy(429, "3600")]
    with pytest.raises(FacecovError, match=r"wait of over 120 s.*--models DIR"):
        obtain_weights(CARD)
    assert (len(hub.asked), waits) == (1, [])


@pytest.mark.parametrize(("fault", "cause"), [(busy(503), "503"), (hang_up, "connection failed")])
def test_a_lasting_fault_ends_the_retries(hub, waits, fault, cause):
    hub.faults = [fault] * 50
    with pytest.raises(FacecovError, match=cause):
        obtain_weights(CARD)
    assert (len(hub.asked), sum(waits), kept()) == (6, 15, [])


@pytest.mark.parametrize("ranges", [True, False])
def test_a_download_resumes_for_as_long_as_it_gains(hub, ranges):
    ends = range(2000, len(CONTENT), 2000)
    hub.faults = [send_until(end, ranges) for end in (*ends, None)]
    assert obtain_weights(CARD).read_bytes() == CONTENT
    assert hub.ranges == [None, *(f"bytes={end}-" for end in ends)]


def test_a_server_that_cannot_be_reached_or_stays_silent_is_tried_once(hub, waits, monkeypatch):
    monkeypatch.setattr(download, "_TIMEOUT_SECONDS", 0.1)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{ours.getsockname()[1]}")
        with pytest.raises(FacecovError, match="connection failed"):
            obtain_weights(CARD)
        ours.listen()
        with pytest.raises(FacecovError, match="connection failed"):
            obtain_weights(CARD)
    assert waits == []


def test_the_catalogue_asks_the_hub_for_commits():
    addresses = [download.address(card) for card in catalogue() if card.source and card.source.repo]
    assert addresses
    assert [url for url in addresses if not re.search("/resolve/[0-9a-f]{40}/", url)] == []


def test_the_commit_is_asked_for_and_main_only_where_it_is_gone(hub):
    card, pinned = replace(CARD, source=Publisher("maker/model", revision="abc")), PATH.replace("main", "abc")
    obtain_weights(card).unlink()
    assert hub.asked == [pinned, PATH]
    hub.files = {pinned: CONTENT, PATH: b"a later version"}
    assert obtain_weights(card).read_bytes() == CONTENT
