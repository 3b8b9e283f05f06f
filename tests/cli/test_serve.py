"""`logitd serve`, where it cannot start."""

from tests.support.server import free_port, run_logitd


def test_a_bad_setting_is_named(tmp_path):
    result = run_logitd("serve", "--port", free_port(), "--store", tmp_path, env={"LOGITD_THRESHOLD": "2"})
    assert result.returncode != 0
    assert "LOGITD_THRESHOLD" in result.stderr
    assert "Traceback" not in result.stderr


def test_a_port_in_use_is_a_failure(tmp_path, server):
    result = run_logitd("serve", "--store", tmp_path, env={"LOGITD_PORT": server.port})
    assert result.returncode != 0
    assert "in use" in result.stderr
    assert "Traceback" not in result.stderr
