"""The manual's examples, against a real server."""

import re
import subprocess
import sys

import pytest
from helpers import ROOT, seascape


@pytest.mark.parametrize(
    ("page", "language", "expected"),
    [
        ("README.md", "python", "['ship' 'ship']"),
        ("docs/sdk.md", "python", "'ships'] ['ship']"),
        ("docs/wire-contract.md", "python", " pixels\nship "),
        ("docs/wire-contract.md", "sh", '"data":["ship","ship"]'),
    ],
)
def test_an_example_runs(page, language, expected, server, tmp_path):
    (code,) = re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    code = code.replace("localhost:8001", server.url).replace(
        "localhost:8000", f"127.0.0.1:{server.addresses.http_port}"
    )
    (tmp_path / "harbour.jpg").write_bytes(seascape())
    command = [sys.executable if language == "python" else "sh", "-c", code]
    assert expected in subprocess.run(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True, check=True).stdout
