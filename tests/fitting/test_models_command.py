"""`facecov models list`, `fetch`, `add` and `pack`."""

import shlex
import shutil
from dataclasses import replace

import numpy as np
import pytest
from click import ClickException
from click.testing import CliRunner

from facecov import Verifier
from facecov.cli.models import command
from facecov.errors import InputError
from facecov.fitting.preprocessing import framed_crop
from facecov.models.card import ARCFACE_CROP, Publisher
from facecov.models.card_io import catalogue, load_card, save_card
from facecov.models.pack import Network
from facecov.models.pack_io import load_pack
from facecov.runtime.graph_spec import Normalisation
from support import graphs, portraits
from support.commands import run
from support.populations import write_blue_network

GIVEN = ["--channels", "bgr", "--mean", 1, 2, 3, "--std", 400, 500, 600]


def models(*arguments):
    return (
        CliRunner()
        .invoke(command, list(map(str, arguments)), catch_exceptions=False, standalone_mode=False)
        .output
    )


@pytest.fixture
def blue(tmp_path):
    return write_blue_network(tmp_path / "my blue.onnx")


def test_list_shows_every_card_with_its_terms_and_whereabouts(default_weights):
    lines = {line.split()[0]: line for line in models("list").splitlines() if line}
    assert {card.name for card in catalogue()} | {"default", "five"} <= set(lines)
    assert " here " in lines["sface"]
    assert all(word in lines["arcface-r50"] for word in ("to fetch", "untested", "non-commercial", "99.83"))


def test_fetch_downloads_once_and_says_what_is_not_for_commercial_use(blue, device, tmp_path):
    card = graphs.card_of(blue, source=Publisher("maker/blue"), non_commercial=True)
    (tmp_path / "cards").mkdir()
    save_card(replace(card, name="blue", file="blue.onnx"), tmp_path / "cards/blue.toml")
    (device.folder / "maker/blue/resolve/main").mkdir(parents=True)
    shutil.copy(blue, device.folder / "maker/blue/resolve/main/blue.onnx")
    for _ in range(2):
        done = run("facecov", "models", "fetch", tmp_path / "cards/blue.toml", env=device.env)
        assert (done.returncode, "NOT for commercial use" in done.stdout) == (0, True), done.stderr
    assert len(device.asked) == 1
    done = run("facecov", "models", "fetch", "default", env=device.env)
    assert (done.returncode, "--models DIR" in done.stderr) == (2, True)


def test_add_finds_the_preprocessing_that_works(blue, album, default_weights):
    printed = models("add", blue, "--photos", album, "--template", "arcface").splitlines()
    card = load_card(blue.with_suffix(".toml"))
    assert (card.name, card.normalisation) == ("my-blue", Normalisation("bgr", (0, 0, 0), (1, 1, 1)))
    assert all(line.startswith("worse") for line in printed if " rgb " in line)


def test_add_writes_no_card_where_nothing_works(blue, album, default_weights):
    with pytest.raises(InputError, match="under none of these choices"):
        models("add", blue, "--photos", album, "--channels", "rgb", "--mean", 0, 0, 0, "--std", 1, 1, 1)
    assert not blue.with_suffix(".toml").exists()


def test_add_finds_mobilefacenets_published_preprocessing(shared, default_weights, tmp_path):
    for person in sorted((shared / "data/cfp/Data/Images").iterdir())[:12]:
        shutil.copytree(person / "frontal", tmp_path / "people" / person.name, copy_function=shutil.copyfile)
        (tmp_path / "people" / person.name).chmod(0o700)
    file, out = shared / "models/mobilefacenet/MobileFaceNet.onnx", tmp_path / "card.toml"
    models("add", file, "--photos", tmp_path / "people", "--channels", "rgb", "--out", out)
    found, published = load_card(out), load_card("mobilefacenet")
    assert (found.normalisation, found.crop) == (published.normalisation, published.crop)


def test_add_takes_given_preprocessing_and_pack_takes_the_card(blue, default_weights, tmp_path):
    free = write_blue_network(tmp_path / "free.onnx", "float[N,3,H,W]")
    models("add", free, *GIVEN, "--size", 12, 16, "--template", "(3,5), (9,5), (6,8), (4,12), (8,12)")
    models("pack", "sface", tmp_path / "free.toml", "--out", tmp_path / "both")
    sface, mine = (network.card for network in load_pack(tmp_path / "both").networks)
    assert (sface.name, mine.normalisation) == ("sface", Normalisation("bgr", (1, 2, 3), (400, 500, 600)))
    assert (mine.crop.size, mine.crop.template[3]) == ((12, 16), (4, 12))
    assert len(list((tmp_path / "both").glob("*.onnx"))) == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "or --photos"),
        (GIVEN[:6], "together"),
        ([*GIVEN, "--size", 20, 20], "takes 16×16"),
        ([*GIVEN, "--output", 1], "has no output 1"),
        ([*GIVEN, "--template", "1,2 3,4"], "5 distinct points"),
        ([*GIVEN, "--template", "wide"], "five points"),
        ([*GIVEN, "--template", ".3,.4 .7,.4 .5,.6 .4,.8 .6,.8"], "pixels"),
        ([*GIVEN, "--std", 0, 1, 1], "above 0"),
        ([*GIVEN, "--std", 0.229, 0.224, 0.225], "by 255"),
        ([*GIVEN, "--mean", "nan", 1, 1], "not finite"),
        ([*GIVEN, "--name", "a/b"], "its name"),
    ],
)
def test_add_refuses_what_makes_no_sense(blue, arguments, message):
    with pytest.raises((InputError, ClickException), match=message):
        models("add", blue, *arguments)
    assert not blue.with_suffix(".toml").exists()


def test_the_suggested_command_runs_as_printed(blue, default_weights, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    suggested = models("add", blue, *GIVEN, "--out", "my cards/a.toml").partition("run: facecov models ")[2]
    models(*shlex.split(suggested))
    assert load_pack("PACK").networks[0].card.name == "my-blue"


@pytest.mark.parametrize(
    ("load", "name", "advice"),
    [
        (load_pack, "sface", "models pack sface --out"),
        (load_pack, "mine.toml", "models pack mine.toml --out"),
        (load_pack, "mine.onnx", "models add"),
        (load_card, "mine.onnx", "models add"),
    ],
)
def test_a_skipped_step_is_named(load, name, advice):
    with pytest.raises(InputError, match=advice):
        load(name)


def test_add_never_replaces_a_file_and_refuses_what_is_no_model(blue, tmp_path):
    blue.with_suffix(".toml").write_text("my notes")
    with pytest.raises(InputError, match="exists"):
        models("add", blue, *GIVEN)
    with pytest.raises(InputError, match="not an ONNX model"):
        models("add", blue.with_suffix(".toml"), *GIVEN, "--out", tmp_path / "other.toml")
    assert blue.with_suffix(".toml").read_text() == "my notes"


@pytest.mark.parametrize(
    ("networks", "message"), [(["sface"] * 2, "same name"), (["yunet"], "not an embedder")]
)
def test_pack_refuses_what_cannot_be_fused(tmp_path, networks, message):
    with pytest.raises(InputError, match=message):
        models("pack", *networks, "--out", tmp_path / "pack")


def test_the_templates_are_the_published_ones():
    assert framed_crop((112, 112)) == ARCFACE_CROP
    np.testing.assert_allclose(framed_crop((96, 112)).template[0], (30.2946, 51.6963))


@pytest.fixture
def norm_first(tmp_path):
    body = "a = Flatten(x) y = MatMul(a, w) norm = ReduceL2<axes=[1]>(y)"
    return graphs.write(tmp_path / "net.onnx", body, outputs="float[] norm, float[] y", w=(768, 64))


def test_add_takes_the_embedding_and_not_its_norm(norm_first):
    assert "64 numbers in output 1, y" in models("add", norm_first, *GIVEN)
    assert load_card(norm_first.with_suffix(".toml")).output == 1


def test_too_short_an_embedding_is_refused(norm_first, default_weights, tmp_path):
    short = graphs.write(tmp_path / "short.onnx", "a = Flatten(x) y = MatMul(a, w)", w=(768, 15))
    for file, options in ((short, []), (norm_first, ["--output", 0])):
        with pytest.raises(InputError, match="too short to tell people apart"):
            models("add", file, *GIVEN, *options)
        assert not file.with_suffix(".toml").exists()
    as_0_1_0_wrote_it = Network(graphs.card_of(norm_first, folder=tmp_path))
    with pytest.raises(InputError, match="too short to tell people apart"):
        Verifier(replace(load_pack("default"), networks=(as_0_1_0_wrote_it,)), threshold=0.5).embed(
            portraits.collins()
        )


def test_add_finds_the_best_of_several_outputs(album, default_weights, tmp_path):
    body = "red, green, blue = Split<axis=1>(x) y = Flatten(red) z = Flatten(blue)"
    file = graphs.write(tmp_path / "two.onnx", body, outputs="float[] y, float[] z")
    given = ["--channels", "rgb", "--mean", 128, 128, 128, "--std", 128, 128, 128, "--template", "arcface"]
    models("add", file, "--photos", album, *given)
    assert load_card(file.with_suffix(".toml")).output == 1
