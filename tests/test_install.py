"""The wheel, in an environment of its own outside the checkout. These tests install packages."""

import os
import subprocess
import sys

from helpers import ROOT, seascape


def run(*command, status=0, **options):
    environment = {name: value for name, value in os.environ.items() if name != "SEAMASK_DATA"}
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, env=environment, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def test_the_thin_client_on_numpy_2_then_the_server_without_torch(server, tmp_path):
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
    (wheel,) = tmp_path.glob("*.whl")
    home = tmp_path / "my app"
    run(sys.executable, "-m", "venv", "--without-pip", home)
    python, seamask = home / "bin" / "python", home / "bin" / "seamask"
    install = (sys.executable, "-m", "pip", "--python", python, "install", "--no-compile")

    run(*install, wheel, "numpy>=2")
    (tmp_path / "sea.jpg").write_bytes(seascape())
    application = f"""
import importlib.resources, importlib.util, numpy, seamask
assert not importlib.util.find_spec("cv2")
assert (importlib.resources.files("seamask") / "py.typed").is_file()
with seamask.Client({server.url!r}) as client:
    found = client.segment("sea.jpg", "ships")
    found.draw("sea.jpg"), found.to_coco()
    print(found.masks().shape, len(client.segment(numpy.zeros((9, 9, 3), "uint8"), "ships")))
"""
    assert run(python, "-W", "error", "-c", application, cwd=tmp_path) == "(2, 1080, 1920) 0\n"
    for command, extra in (("demo", "serve"), ("serve", "serve"), ("train x y --out z", "train")):
        printed = run(seamask, *command.split(), status=1, cwd=tmp_path)
        assert f'pip install "seamask[{extra}]"' in printed
        assert "Traceback" not in printed

    run(*install, "--constraint", ROOT / "constraints.txt", f"{wheel}[serve]")
    printed = run(seamask, "demo", cwd=home)
    assert "drew a scene of its own" in printed
    assert printed.count("    ship 0.") == 2
    assert "synthetic scenes" in printed
    assert (home / "seamask-demo.jpg").is_file()
    assert "No module named 'torch'" in run(python, "-c", "import torch", status=1)
