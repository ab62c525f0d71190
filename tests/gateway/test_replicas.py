import shutil
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "benchmarks" / "failover.py"


@pytest.mark.optional
@pytest.mark.engine
@pytest.mark.skipif(not shutil.which("nginx"), reason="needs nginx")
def test_real_engines_behind_nginx_survive_a_gateway_restart_and_an_engine_crash(tiny_setup):
    command = [sys.executable, SCRIPT, "--engine", tiny_setup.binary.path, "--model", tiny_setup.model.path]
    result = subprocess.run(command, capture_output=True, text=True, timeout=900)
    assert result.returncode == 0, result.stdout + result.stderr
