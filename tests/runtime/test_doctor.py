from support import commands


def doctor(tmp_path, **env):
    return commands.run("facecov", "doctor", env={"PYTHONPATH": tmp_path, "CUDA_VISIBLE_DEVICES": ""} | env)


def test_a_sound_install(tmp_path, default_weights, cache):
    result = doctor(tmp_path)
    assert (result.returncode, result.stderr) == (0, "")
    for fact in (
        "instruction set",
        "CPUExecutionProvider",
        "no NVIDIA GPU",
        str(cache),
        str(default_weights),
    ):
        assert fact in result.stdout
    assert not cache.exists()


def test_a_broken_install_gets_its_remedies_and_the_other_checks_still_run(tmp_path, cache):
    (tmp_path / "onnxruntime.py").write_text("raise ImportError('half of it is gone')")
    for name in ("onnxruntime", "onnxruntime_gpu"):
        (tmp_path / f"{name}-1.0.dist-info").mkdir()
    cache.touch()
    result = doctor(tmp_path, FACECOV_MODELS=tmp_path / "mistyped")
    assert result.returncode == 2
    for fact in (
        "overwrite each other",
        "half of it is gone",
        "pip uninstall",
        "not writable",
        "mistyped",
        "sface",
    ):
        assert fact in result.stdout
