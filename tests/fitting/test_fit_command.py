"""`facecov fit`, and the pack that it leaves, through the commands."""

import json
import shutil

import pytest
from PIL import Image

from facecov.faces.table_io import write_table
from facecov.models.pack_io import load_pack
from support import portraits
from support.commands import run
from support.populations import population, write_blue_network

BLUE = ["--channels", "bgr", "--mean", 0, 0, 0, "--std", 1, 1, 1]


def succeed(*arguments, **keywords):
    done = run("facecov", *arguments, **keywords)
    assert done.returncode == 0, done.stderr
    return done.stdout


def verify(photos, pack, *arguments, **keywords):
    return run("facecov-verify", *photos, "--model", pack, "--json", *arguments, **keywords)


@pytest.fixture(scope="module")
def home(tmp_path_factory, default_weights):
    home = tmp_path_factory.mktemp("fit")
    write_table(population(load_pack("default"), noise=0.9, nuisance=5), home / "faces.parquet")
    (home / "printed").write_text(succeed("fit", home / "faces.parquet", "--out", home / "ours", "--weights"))
    for name in ("collins", "hopper"):
        Image.fromarray(getattr(portraits, name)()).save(home / f"{name}.jpg")
    return home


def test_it_prints_each_step_and_how_far_the_data_goes(home):
    printed = (home / "printed").read_text()
    assert "kept" in next(line for line in printed.splitlines() if "sface + TPE" in line)
    assert "the paper's fusion rule" in printed
    assert "down to 0.001" in printed
    assert printed.rstrip().endswith("--fmr 0.001")


def test_a_copied_pack_gives_the_same_scores_on_an_empty_cache_without_a_network(home, device, tmp_path):
    photos, copy = sorted(home.glob("*.jpg")), shutil.copytree(home / "ours", tmp_path / "copy")
    here = json.loads(verify(photos, home / "ours", "--fmr", 1e-3).stdout)
    there = json.loads(verify(photos, copy, "--fmr", 1e-3, env=device.env).stdout)
    assert (there, device.asked) == (here, [])
    assert here["score"] != json.loads(verify(photos, "default", "--threshold", 0.5).stdout)["score"]


@pytest.mark.parametrize(
    ("damage", "arguments", "message"),
    [
        (None, [], "calibrated down to FMR 0.001, not 0.0001"),
        (None, ["--fmr", 1e-3, "--no-mirror"], "no threshold for these settings"),
        (("tpe-*.npy", b"<f4", b">f4"), ["--fmr", 1e-3], "is damaged"),
        (("pack.toml", b"format = ", b"format = 9"), ["--fmr", 1e-3], "upgrade facecov"),
    ],
)
def test_verify_refuses_what_the_pack_cannot_back(home, tmp_path, damage, arguments, message):
    copy = shutil.copytree(home / "ours", tmp_path / "copy")
    if damage:
        file = next(copy.glob(damage[0]))
        file.write_bytes(file.read_bytes().replace(*damage[1:]))
    done = verify(sorted(home.glob("*.jpg")), copy, *arguments)
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr


def test_a_network_of_ones_own_goes_from_onnx_to_an_int8_pack(album, default_weights, device, tmp_path):
    (tmp_path / "mine").mkdir()
    succeed("models", "add", write_blue_network(tmp_path / "mine/blue.onnx"), *BLUE)
    succeed("models", "pack", tmp_path / "mine/blue.toml", "--out", tmp_path / "mine/pack")
    printed = succeed(
        "fit", album, "--model", tmp_path / "mine/pack", "--out", tmp_path / "ours", "--precision", "int8"
    )
    assert printed.rstrip().endswith("--fmr 0.01 --precision int8")
    assert "Guard of blue: learned by a fit" in printed
    assert "but not children" in printed
    assert load_pack(tmp_path / "ours").networks[0].own_guard
    shutil.rmtree(tmp_path / "mine")

    pack, same = load_pack(tmp_path / "ours"), [album / "person 0/0.png", album / "person 0/1.png"]
    thresholds = set()
    for precision in ("float", "int8"):
        answer = json.loads(
            verify(same, pack.folder, "--fmr", 0.01, "--precision", precision, env=device.env).stdout
        )
        assert answer["decision"] == "match"
        assert answer["threshold"] == pack.threshold(pack.signature(mirror=True, precision=precision), 0.01)
        thresholds.add(answer["threshold"])
    assert (len(thresholds), device.asked) == (2, [])


def test_too_few_people_or_a_foreign_folder_are_refused_before_any_model_is_needed(album, device, tmp_path):
    few = shutil.copytree(album / "person 0", tmp_path / "few/one").parent
    (tmp_path / "theirs").mkdir()
    (tmp_path / "theirs/pack.toml").write_text("mine = true")
    for data, out, message in [(few, "new", "4 usable faces of 1 people"), (album, "theirs", "not replaced")]:
        done = run("facecov", "fit", data, "--out", tmp_path / out, env=device.env)
        assert (done.returncode, message in done.stderr) == (2, True), done.stderr
    assert (device.asked, (tmp_path / "new").exists()) == ([], False)
    assert (tmp_path / "theirs/pack.toml").read_text() == "mine = true"
