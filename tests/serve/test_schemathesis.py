"""Requests drawn from the server's own OpenAPI schema."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from serving import serving

pytest.importorskip("schemathesis")

HOOKS = """
import schemathesis

schemathesis.serializer.alias("application/msgpack", "application/octet-stream")
"""


@pytest.mark.slow
def test_no_request_gets_a_500_or_a_reply_outside_the_schema(tmp_path):
    checks = "not_a_server_error,status_code_conformance,response_schema_conformance"
    (tmp_path / "hooks.py").write_text(HOOKS)
    with serving(folders=[tmp_path], video_fps=8) as live:
        command = [Path(sys.executable).with_name("schemathesis"), "run", f"{live.url}/openapi.json"]
        options = ["--checks", checks, "--max-examples", "100", "--seed", "0", "--request-timeout", "60"]
        environment = os.environ | {"NO_PROXY": "127.0.0.1", "SCHEMATHESIS_HOOKS": "hooks"}
        run = subprocess.run(command + options, cwd=tmp_path, env=environment, capture_output=True, text=True)
        metrics = live.get("/metrics").data.decode()
    print(run.stdout[-2500:])
    assert run.returncode == 0, run.stdout + run.stderr
    assert 'status="200"' in metrics and 'status="422"' in metrics and 'status="5' not in metrics
