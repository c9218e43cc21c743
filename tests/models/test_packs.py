"""Cards, signatures and pack folders."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from facecov.errors import InputError
from facecov.models import pack_io
from facecov.models.card import ARCFACE_CROP
from facecov.models.card_io import CATALOGUE, catalogue, load_card, save_card
from facecov.models.loading import open_model
from facecov.models.pack import Calibration, Fusion, Network, Pack
from facecov.models.pack_io import load_pack, save_calibrations, save_pack, shipped_packs
from facecov.models.signature import ModelSignature
from facecov.models.subjects import subject_hashes
from support import graphs

THRESHOLDS = {1e-2: 0.3, 1e-3: 0.4}


@pytest.fixture
def pack(tmp_path):
    folder = tmp_path / "weights"
    folder.mkdir()
    file = graphs.detector(folder / "finder.onnx")
    detector = replace(graphs.card_of(file, folder=folder), role="detector", decoder="scrfd", crop=None)
    tpe = np.arange(8 * 32, dtype=np.float32).reshape(32, 8).T
    networks = (
        Network(graphs.card_of(graphs.embedder(folder / "first.onnx"), folder=folder), tpe, 0.25),
        Network(graphs.card_of(graphs.embedder(folder / "second.onnx", seed=1), folder=folder)),
    )
    pack = Pack("mine", detector, networks, Fusion(0.7, 0.9), fitted_subjects=subject_hashes(["Zoë", "007"]))
    digest = pack.scoring_digest(pack.signature(mirror=True))
    return pack.with_calibration(Calibration(digest, THRESHOLDS, 'the "staff"\nphotos', np.int64(5000), 40))


@pytest.fixture
def saved(pack, tmp_path):
    save_pack(pack, tmp_path / "pack")
    return tmp_path / "pack"


def edit(file, old, new):
    text = file.read_text("utf-8")
    assert old in text
    file.write_text(text.replace(old, new, 1), "utf-8")


def test_the_catalogue_is_named_by_file_and_survives_saving(tmp_path):
    cards = catalogue()
    assert [card.name for card in cards] == [file.stem for file in sorted(CATALOGUE.glob("*.toml"))]
    assert len({card.sha256 for card in cards}) == len(cards)
    assert all(card.crop == ARCFACE_CROP for card in cards if card.role == "embedder")
    for card in cards:
        save_card(card, tmp_path / "card.toml")
        assert load_card(tmp_path / "card.toml") == card


def test_the_shipped_packs():
    assert shipped_packs() == ("default", "five", "w600k_mbf")
    default, five = map(load_pack, ("default", "five"))
    assert [(card.name, card.non_commercial) for card in default.cards] == [
        ("yunet", False),
        ("sface", False),
    ]
    assert (len(five.networks), five.fusion, five.calibrations) == (5, Fusion(0.75, 0.8), ())
    assert all(card.source and not card.tested for card in five.cards)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"rgb"', '"RGBA"', "normalisation.channels must be one of rgb, bgr"),
        ("std = [1, 1, 1]", "std = [1, 1]", "normalisation.std must have 3 items"),
        ("std = [1, 1, 1]", "std = [1, 0, 1]", "must be above 0"),
        ("mean = [0, 0, 0]", "mean = [0, nan, 0]", r"mean\[1\] must be a finite number"),
        ("size = [112, 112]", 'size = "112"', "crop.size must be a list"),
        ("licence", "license", "unknown key license"),
        ('role = "embedder"', "", "role is missing"),
        ('name = "sface"', 'name = "../sface"', "its name may hold only"),
        ('name = "sface"', "name = sface", "line 1"),
    ],
)
def test_a_bad_card_names_its_file_and_key(tmp_path, old, new, message):
    file = Path(shutil.copy(CATALOGUE / "sface.toml", tmp_path / "mine.toml"))
    edit(file, old, new)
    with pytest.raises(InputError, match=f"mine.toml.*{message}"):
        load_card(file)


def test_signature_follows_what_moves_embeddings_and_nothing_else(pack):
    def with_card(**fields):
        return replace(pack, networks=(Network(replace(pack.networks[0].card, **fields)), pack.networks[1]))

    signature = pack.signature(mirror=True)
    assert ModelSignature.from_json(json.loads(json.dumps(signature.to_json()))) == signature
    assert with_card(licence="MIT", file="renamed.onnx").signature(mirror=True) == signature
    for fields in (
        {"sha256": "0" * 64},
        {"crop": ARCFACE_CROP},
        {"normalisation": load_card("sface").normalisation},
    ):
        assert (
            with_card(**fields).signature(mirror=True).difference(signature)
            == "other weights or preprocessing"
        )
    assert pack.signature(mirror=False).difference(signature) == "mirror off, not on"


def test_a_threshold_is_never_laxer_than_asked_nor_beyond_the_data(pack):
    signature = pack.signature(mirror=True)
    assert [pack.threshold(signature, fmr) for fmr in (0.5, 1e-2, 9e-3, 1e-3)] == [0.3, 0.3, 0.4, 0.4]
    for fmr, message in (
        (1e-4, "down to FMR 0.001"),
        (1, "between 0 and 1"),
        (float("nan"), "between 0 and 1"),
    ):
        with pytest.raises(InputError, match=message):
            pack.threshold(signature, fmr)


def test_a_calibration_serves_only_the_scores_that_it_was_measured_on(pack):
    signature, (first, second) = pack.signature(mirror=True), pack.networks
    for changed, other in [
        (pack, pack.signature(mirror=False)),
        (pack, replace(signature, pipeline=signature.pipeline + 1)),
        (replace(pack, fusion=Fusion()), signature),
        (replace(pack, networks=(replace(first, weight=1), second)), signature),
        (replace(pack, networks=(replace(first, tpe=first.tpe + 1), second)), signature),
    ]:
        with pytest.raises(InputError, match="no threshold"):
            changed.threshold(other, 1e-2)


def test_a_pack_survives_saving_and_a_windows_editor(pack, saved):
    manifest = saved / "pack.toml"
    manifest.write_text("# mine\n" + manifest.read_text("utf-8"), "utf-8-sig", newline="\r\n")
    loaded = load_pack(saved)
    assert (loaded.cards, loaded.fusion, loaded.calibrations) == (pack.cards, pack.fusion, pack.calibrations)
    assert loaded.threshold(loaded.signature(mirror=True), 1e-3) == 0.4
    np.testing.assert_array_equal(loaded.networks[0].tpe, pack.networks[0].tpe)
    assert loaded.fitted_on(["Zoë", "7"]) == {"Zoë"}
    assert not list(saved.glob("*.onnx"))


def test_a_pack_with_its_weights_runs_elsewhere_on_an_empty_cache(pack, tmp_path, monkeypatch):
    expected = open_model(pack.networks[1].card, device="cpu").run(graphs.images(2))["y"]
    save_pack(pack, tmp_path / "pack", weights=True)
    save_pack(load_pack(tmp_path / "pack"), tmp_path / "pack", weights=True)
    shutil.rmtree(tmp_path / "weights")
    monkeypatch.setenv("FACECOV_CACHE", str(tmp_path / "empty"))
    moved = load_pack((tmp_path / "pack").rename(tmp_path / "device"))
    np.testing.assert_array_equal(
        open_model(moved.networks[1].card, device="cpu").run(graphs.images(2))["y"], expected
    )
    assert len(list(moved.folder.glob("*.onnx"))) == 3


def test_every_truncation_of_the_manifest_is_an_error(saved):
    lines = (saved / "pack.toml").read_text("utf-8").splitlines(keepends=True)
    for count in range(len(lines)):
        (saved / "pack.toml").write_text("".join(lines[:count]), "utf-8")
        with pytest.raises(InputError, match=r"pack\.toml"):
            load_pack(saved)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("threshold = 0.4", "threshold = 0.1", "does not match its checksum"),
        ("format = 2", "format = 4\nnovelty = true", "format 4.*upgrade facecov"),
    ],
)
def test_a_changed_or_newer_manifest(saved, old, new, message):
    edit(saved / "pack.toml", old, new)
    with pytest.raises(InputError, match=message):
        load_pack(saved)


@pytest.mark.parametrize("part", ["tpe", "subjects"])
def test_a_damaged_or_missing_part(saved, part):
    (file,) = saved.glob(f"{part}-*.npy")
    file.write_bytes(file.read_bytes()[:-1] + b"\x01")
    with pytest.raises(InputError, match=f"{file.name} is damaged"):
        load_pack(saved)
    file.unlink()
    with pytest.raises(InputError, match=f"{file.name} is missing"):
        load_pack(saved)


def test_saving_again_is_all_or_nothing_and_keeps_the_users_files(pack, saved, monkeypatch):
    (saved / "notes.txt").write_text("mine")
    refitted = replace(pack, networks=(replace(pack.networks[0], tpe=np.eye(32, dtype=np.float32)),))
    with monkeypatch.context() as patch:
        patch.setattr(pack_io, "write_manifest", lambda *arguments: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            save_pack(refitted, saved)
    assert load_pack(saved).networks[0].tpe.shape == (8, 32)
    save_pack(refitted, saved)
    assert load_pack(saved).networks[0].tpe.shape == (32, 32)
    assert (len(list(saved.glob("tpe-*"))), (saved / "notes.txt").read_text()) == (1, "mine")


def test_a_typed_pack_loads_and_is_never_overwritten(pack, tmp_path):
    text = 'format = 1\nname = "two"\ndetector = "yunet"\n'
    text += 'networks = [{card = "sface"}, {card = "auraface", weight = 2}]'
    (tmp_path / "pack.toml").write_text(text)
    assert [network.weight for network in load_pack(tmp_path).networks] == [1.0, 2.0]
    with pytest.raises(InputError, match="not replaced"):
        save_pack(pack, tmp_path)
    for card, message in (
        ("sface", "same name"),
        ("gender", "not an embedder"),
        ("nobody", "no model is named"),
    ):
        (tmp_path / "pack.toml").write_text(text.replace("auraface", card))
        with pytest.raises(InputError, match=message):
            load_pack(tmp_path)


def test_a_shipped_packs_calibrations_can_be_replaced(pack, tmp_path):
    save_calibrations(
        shutil.copy(CATALOGUE / "packs" / "default.toml", tmp_path / "pack.toml"), pack.calibrations
    )
    assert load_pack(tmp_path).calibrations == pack.calibrations


def test_a_name_that_is_no_pack_lists_those_that_are(tmp_path):
    with pytest.raises(InputError, match="default, five"):
        load_pack(tmp_path)


def test_a_folder_never_silently_takes_a_shipped_packs_name(pack, tmp_path, monkeypatch, caplog):
    save_pack(pack, tmp_path / "default")
    monkeypatch.chdir(tmp_path)
    assert [load_pack(name).name for name in ("default", "./default")] == ["default", "mine"]
    assert "./default" in caplog.text
