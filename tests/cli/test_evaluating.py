import csv
import io
import json
import os
import re
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from facecov import protocols
from facecov.faces.table_io import write_table
from facecov.models.pack_io import load_pack
from support import commands
from support.files import write


def evaluate(*arguments, **keywords):
    done = commands.run("facecov-eval", *arguments, **keywords)
    assert done.returncode == 0, done.stderr
    return done.stdout


def overall(out, system=None):
    report = json.loads((out / "report.json").read_text())
    return report["systems"][system or report["primary"]]["overall"]


@pytest.mark.parametrize(
    ("name", "expected"), [("dev-1", (31, 495, 28, 451)), ("test-1", (27, 479, 29, 473))]
)
def test_bob_measures_known_answers(shared, name, expected, tmp_path):
    file = shared / f"data/scores/bob.measure/{name}.txt"
    shown = evaluate("scores", file, "--threshold", "-8.025286e-03", "--out", tmp_path)
    assert "{}/{}".format(*expected[:2]) in shown
    assert overall(tmp_path)["at_threshold"]["fnmr_acquired"] == expected[2] / expected[3]
    assert "assumes independent pairs" in shown


def test_ijba_runs_on_embeddings_in_the_listed_order(shared, tmp_path):
    folder = shared / "data/ijba-split1"
    listed = list(csv.DictReader(io.StringIO(evaluate("ijb", folder, "--list-faces"))))
    assert len(listed) == 17997
    people, person = np.unique([row["subject"] for row in listed], return_inverse=True)
    np.save(tmp_path / "mine.npy", np.eye(len(people), dtype=np.float32)[person])
    shown = evaluate("ijb", folder, "--embeddings", tmp_path / "mine.npy")
    assert "1,803 genuine and 9,984 impostor pairs" in shown
    assert "0/1,803" in shown
    assert "gender × skin_tone" in shown


@pytest.fixture
def table(tmp_path):
    faces = protocols.demo(subjects=40).faces
    write(
        tmp_path / "faces.csv", "path,subject\n" + "".join(map("{},{}\n".format, faces.paths, faces.subjects))
    )
    for name, vectors in faces.embeddings.items():
        np.save(tmp_path / f"{name}.npy", vectors)
    return faces


def test_a_table_with_labels_and_two_models_embeddings(tmp_path, table):
    labels = "".join(
        f"{subject},{['north', 'south'][at % 2]}\n" for at, subject in enumerate(table.subjects[::5])
    )
    write(tmp_path / "labels.csv", "Subject,Home Region\n" + labels)
    shown = evaluate(
        *("table", "faces.csv", "--embeddings", "network_a.npy", "--embeddings", "network_b.npy"),
        *("--labels", "labels.csv", "--by", "Home Region", "--fmr", "0.01", "--out", "report"),
        cwd=tmp_path,
    )
    assert "Each system minus fusion" in shown
    assert "  north" in shown
    a, b = np.triu_indices(len(table), 1)
    scores = sum(vectors @ vectors.T for vectors in table.embeddings.values())[a, b]
    found = overall(tmp_path / "report")
    assert found["auc"] == pytest.approx(
        roc_auc_score(table.subjects[a] == table.subjects[b], scores), abs=1e-5
    )
    assert found["at_threshold"]["false_matches"] == found["impostor"] // 100


def test_distances_give_the_errors_of_their_negatives(tmp_path):
    write(tmp_path / "g", "0.1\n0.2\n0.6\n")
    write(tmp_path / "i", "0.5\n0.7\n0.8\n0.9\n")
    files = ("scores", "--genuine", "g", "--impostor", "i")
    shown = evaluate(*files, "--distances", "--threshold", "0.5", cwd=tmp_path)
    assert "1/4" in shown
    assert "1/3" in shown
    assert "add --distances" in evaluate(*files, cwd=tmp_path)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--embeddings", "short.npy"], "short.npy"),
        (["--embeddings", "network_a.npy", "--by", "hat"], "hat"),
        (["--fmr", "0.1", "--threshold", "0.5"], "not both"),
        (["--out", "mine"], "report.json is not as facecov wrote it"),
    ],
)
def test_a_mistake_gets_status_2_and_one_short_message(tmp_path, table, arguments, message):
    np.save(tmp_path / "short.npy", table.embeddings["network_a"][1:])
    write(tmp_path / "mine/report.json", "mine")
    done = commands.run(
        "facecov-eval", "table", "faces.csv", *arguments, cwd=tmp_path, env={"FACECOV_DEBUG": ""}
    )
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
    assert "Traceback" not in done.stderr


def test_a_closed_pipe_loses_no_file(tmp_path):
    write(tmp_path / "s", "1 0.9\n-1 0.1\n")
    reader, writer = os.pipe()
    os.close(reader)
    line = commands.command_line("facecov-eval", "scores", "s", "--out", "report")
    done = subprocess.run(line, cwd=tmp_path, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert "Traceback" not in done.stderr
    assert overall(tmp_path / "report")["genuine"] == 1


def test_a_face_table_without_mirror_features_needs_no_photos(tmp_path, table):
    signature = load_pack("default").signature(mirror=False)
    vectors = np.tile(table.embeddings["network_a"], 2) / np.float32(np.sqrt(2))  # SFace gives 128 numbers
    stored = replace(table, embeddings={"sface": vectors}, signature=signature)
    write_table(stored, tmp_path / "faces.parquet")
    line = ("table", tmp_path / "faces.parquet", "--require", "fnmr<=1", "--out", tmp_path / "report")
    evaluate(*line)
    expected = load_pack("default").threshold(signature, 1e-4)
    assert overall(tmp_path / "report")["at_threshold"]["threshold"] == expected
    assert "embeds its photos again" in commands.run("facecov-eval", *line, "--mirror").stderr
    assert (
        "is not written" in commands.run("facecov-eval", *line, "--faces", tmp_path / "copy.parquet").stderr
    )


@pytest.mark.parametrize("protocol", ["demo", "scores"])
def test_a_protocol_without_photos_offers_no_option_for_them(protocol):
    offered = set(re.findall(r"^  (--[\w-]+)", evaluate(protocol, "--help"), re.M))
    assert "--by" in offered
    assert not offered & {"--model", "--face", "--faces", "--stress"}
    assert ("--device" in offered) == (protocol == "demo")
