from tests.neural.weights import write_weights


def test_the_network_is_taught_from_a_folder_travels_in_the_file_and_can_be_taken_out(run, mill, tmp_path):
    kdb, weights = tmp_path / "mill.kdb", write_weights(tmp_path / "weights")
    assert run("teach", kdb, mill / "teach", "--neural-weights", weights).status == 0
    (weights / "model.safetensors").unlink()
    [figures] = run("evaluate", kdb, mill / "test", "--json").records
    assert figures["named_right"] == 1 and figures["network"]["mpx_per_s"] > 0
    assert "with the pretrained network" in run("kdb", "info", kdb).out
    assert "pretrained" not in run("kdb", "set", kdb, "--no-neural").out


def test_weights_that_cannot_be_used_teach_nothing(run, mill, tmp_path):
    ended = run("teach", tmp_path / "mill.kdb", mill / "teach", "--neural-weights", tmp_path)
    assert ended.status == 1 and "model.safetensors" in ended.err and not (tmp_path / "mill.kdb").exists()
