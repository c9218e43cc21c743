import json
import os
import shutil
import signal
import subprocess
import sys

import pytest
from PIL import Image

from facecov.runtime.devices import gpu_fault
from support import commands

SELFIE = "selfie é 照.jpg"


def verify(photos, *arguments, **keywords):
    return commands.run("facecov-verify", *arguments, cwd=photos, **keywords)


def start(photos):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen(
        commands.command_line("facecov-verify", "--pairs", "-"), cwd=photos, text=True, **pipes
    )


def ask(process, line):
    print(line, file=process.stdin, flush=True)
    return json.loads(process.stdout.readline())["decision"]


@pytest.mark.parametrize(
    ("other", "status", "words"),
    [
        (SELFIE, 0, "(for a false match rate of 0.0001)"),
        ("other.jpg", 1, "no match: score"),
        ("two.jpg", 2, "cannot compare: two.jpg: there are several faces"),
        ("absent.jpg", 2, "cannot compare: absent.jpg: No such file"),
    ],
)
def test_verdicts_and_statuses(photos, other, status, words):
    done = verify(photos, "id.jpg", other, "--device", "cpu")
    assert (done.returncode, done.stderr) == (status, "")
    assert words in done.stdout


def test_json_and_plot(photos, tmp_path):
    done = commands.run(
        "facecov",
        "verify",
        "id.jpg",
        "wall.jpg",
        "--json",
        "--threshold",
        0.5,
        "--plot",
        tmp_path / "p.png",
        cwd=photos,
        env={"MPLBACKEND": "module://a_notebooks_own"},
    )
    result = json.loads(done.stdout)
    assert set(result) == {
        *["decision", "score", "threshold", "fmr", "reason", "message", "device", "faces"],
        *["pack", "version", "same_picture", "precision"],
    }
    assert (result["fmr"], result["score"], result["reason"], result["threshold"]) == (
        None,
        None,
        "no-face",
        0.5,
    )
    assert set(result["faces"][0]) >= {"path", "status", "box", "landmarks", "detection_score"}
    assert (result["faces"][1]["quality"], result["faces"][1]["problems"]) == (None, [])
    assert (0, 229, 255) in {
        colour for _, colour in Image.open(tmp_path / "p.png").convert("RGB").getcolors(1 << 24)
    }


@pytest.mark.parametrize(
    "arguments",
    [["id.jpg"], ["id.jpg", SELFIE, "--plot", "id.jpg"], ["id.jpg", SELFIE, "--model", "nowhere"]],
)
def test_errors_have_status_2(photos, arguments):
    done = verify(photos, *arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert "Error: " in done.stderr
    assert "Traceback" not in done.stderr


def test_a_crash_has_status_2(photos, tmp_path):
    (tmp_path / "numpy.py").write_text("raise RuntimeError('broken install')")
    search_path = os.pathsep.join([str(tmp_path), *sys.path])
    done = verify(photos, "id.jpg", "other.jpg", env={"PYTHONPATH": search_path, "FACECOV_DEBUG": ""})
    assert done.returncode == 2
    assert "broken install" in done.stderr
    assert "Traceback" not in done.stderr


def test_cuda_never_falls_back(photos):
    if gpu_fault("cuda") is None:
        pytest.skip("CUDA works here")
    done = verify(photos, "id.jpg", SELFIE, "--device", "cuda")
    assert (done.returncode, done.stdout) == (2, "")
    assert "cannot use cuda" in done.stderr


def test_pairs_as_people_save_them(photos, tmp_path):
    lines = [f"\ufeffid.jpg,{SELFIE}", "", ' "id.jpg", "other.jpg" ,', "id.jpg;cut.jpg", f"{SELFIE}\tid.jpg"]
    (tmp_path / "pairs.csv").write_bytes("\r\n".join(lines).encode())
    done = verify(photos, "--pairs", tmp_path / "pairs.csv")
    decisions = [json.loads(line)["decision"] for line in done.stdout.splitlines()]
    assert (done.returncode, decisions) == (0, ["match", "no-match", "cannot-compare", "match"])


def test_further_columns_never_repeat_a_photo(photos):
    uri = "data:image/jpeg;base64," + "A" * 20_000
    lines = f"{uri},{uri}\n{json.dumps([uri, uri])}\nid.jpg\tid.jpg\t{uri}\n"
    answers = verify(photos, "--pairs", "-", input=lines).stdout.splitlines()
    assert len(answers) == 3
    assert not any("A" * 256 in answer for answer in answers)


def test_further_columns_are_passed_through(photos):
    lines = 'id.jpg,other.jpg,0,,"a, b"\nid.jpg other.jpg 0\nid.jpg;other.jpg;1,5\nid.jpg,other.jpg,,\n'
    answers = [json.loads(line) for line in verify(photos, "--pairs", "-", input=lines).stdout.splitlines()]
    assert [answer.get("columns") for answer in answers] == [["0", "", "a, b"], ["0"], ["1,5"], None]
    assert {answer["decision"] for answer in answers} == {"no-match"}


def test_a_bad_line_keeps_the_answers_in_step(photos):
    done = verify(photos, "--pairs", "-", input="id.jpg\nid.jpg,other.jpg\n")
    assert [json.loads(line)["reason"] for line in done.stdout.splitlines()] == ["bad-line", None]
    assert done.returncode == 2
    assert "standard input, line 1" in done.stderr


def test_each_line_is_answered_at_once_from_the_file_as_it_then_is(photos, tmp_path):
    frame = tmp_path / "frame.jpg"
    with start(photos) as process:
        for source, decision in [(SELFIE, "match"), ("other.jpg", "no-match")]:
            shutil.copy(photos / source, frame)
            os.utime(frame, (0, 0))
            assert ask(process, f"id.jpg,{frame}") == decision
        process.send_signal(signal.SIGINT)
        assert (process.wait(60), process.stderr.read().splitlines()[-1]) == (2, "Error: interrupted")


def test_a_closed_pipe_ends_quietly(photos):
    with start(photos) as process:
        assert ask(process, "id.jpg,other.jpg") == "no-match"
        process.stdout.close()
        print("id.jpg,other.jpg", file=process.stdin, flush=True)
        assert (process.wait(60), process.stderr.read()) == (2, "")


def test_a_warm_start_loads_no_heavy_library(photos):
    verify(photos, "id.jpg", SELFIE)
    command = [sys.executable, "-X", "importtime", "-m", "facecov", "verify", "id.jpg", SELFIE]
    log = subprocess.run(command, cwd=photos, capture_output=True, text=True, check=True).stderr
    loaded = {line.split("|")[-1].strip() for line in log.splitlines()}
    assert "onnxruntime" in loaded
    assert not loaded & {"onnx", "pyarrow", "matplotlib", "requests", "tqdm", "jinja2", "torch", "cv2"}


def test_the_plot_says_why_a_pair_cannot_be_compared(photos, tmp_path):
    commands.run("facecov-verify", "id.jpg", "wall.jpg", "--plot", tmp_path / "p.svg", cwd=photos)
    assert "cannot compare: no-face" in (tmp_path / "p.svg").read_text()


def test_only_its_owner_may_read_a_plot_of_faces(photos, tmp_path):
    verify(photos, "id.jpg", "other.jpg", "--plot", tmp_path / "pair.png")
    assert (tmp_path / "pair.png").stat().st_mode & 0o777 == 0o600
