"""`seamask segment`, `demo` and the root of the command."""

import json
import os
import subprocess
import sys

import numpy as np
from helpers import seamask, seascape
from PIL import Image
from pycocotools.coco import COCO


def test_segment_takes_folders_and_outlives_a_bad_file(server, tmp_path):
    photos = tmp_path / "photos"
    names = ["a.JPG", "a.png", "deep/[red] 船.v2.jpg"]
    (photos / "deep").mkdir(parents=True)
    for name in names:
        (photos / name).write_bytes(seascape())
    for name in ("bad.jpg", "._a.JPG", "notes.txt"):
        (photos / name).write_text("not a photo")

    for _ in range(2):  # the results lie among the photos, and are not taken for photos the second time
        printed = seamask("segment", photos, "--model", "ships", "--url", server.url, "--out", photos, status=1)
        assert "bad.jpg: it is not a JPEG" in printed
        assert "6 object(s) in 3 of 4" in printed
    assert all((photos / name).read_bytes() == seascape() for name in names)
    assert len(list(photos.rglob("*.outlined.jpg"))) == 3
    coco = COCO(photos / "results.coco.json")
    assert [image["file_name"] for image in coco.dataset["images"]] == names
    assert coco.annToMask(coco.anns[1]).sum() == coco.anns[1]["area"] > 0


def test_segment_reports_coverage(server, client, data, tmp_path):
    photo, water = data / "sargassum" / "6.jpg", [(0, 720), (1920, 720), (1920, 1440), (0, 1440)]
    share = client.segment(photo, "algae").algae_coverage(water)
    options = ["--url", server.url, "--out", tmp_path, "--water", "0,720 1920,720 1920,1440 0,1440", "--no-draw"]
    assert f"algae cover {share:.1%} of the water" in seamask("segment", photo, "--model", "algae", *options)
    (image,) = json.loads((tmp_path / "results.coco.json").read_text())["images"]
    assert image["algae_coverage"] == share > 0.2
    assert image["coverage"]["ulva_prolifera"] == 0


def test_evaluate_scores_a_served_model(server, data, tmp_path):
    seamask("evaluate", "ships", data / "ships", "--url", server.url, "--json", tmp_path / "scores.json")
    report = json.loads((tmp_path / "scores.json").read_text())
    assert report["photos"] == 189
    assert report["mask"]["AP"] >= 0.76


def test_demo_draws_the_servers_answer_on_a_photo_from_the_data(data, ship_photos, client, tmp_path):
    printed = seamask(
        "demo", "--model", "ships", "--out", "demo.png", cwd=tmp_path, env=os.environ | {"SEAMASK_DATA": str(data)}
    )
    found = client.segment(ship_photos[0], "ships")
    assert f"ship {found.confidence[0]:.2f}" in printed
    assert np.array_equal(Image.open(tmp_path / "demo.png"), found.draw(ship_photos[0]))


def test_demo_names_a_bad_image(tmp_path):
    assert "cannot read nowhere.jpg" in seamask("demo", "nowhere.jpg", cwd=tmp_path, status=1)


def test_help_loads_no_heavy_library():
    code = "import sys; from seamask.cli import main\ntry: main()\nfinally: print({'numpy', 'grpc'} & set(sys.modules))"
    printed = subprocess.run([sys.executable, "-c", code, "--help"], capture_output=True, text=True, check=True).stdout
    assert all(command in printed for command in ("demo", "serve", "segment", "train", "evaluate", "export"))
    assert printed.endswith("set()\n")
