import io
import json
import re
import subprocess
import sys
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from pycocotools import mask as coco_mask

from seamask import Instances, rle
from seamask_serving.seascape import draw_seascape

ROOT = Path(__file__).parent.parent
SEAMASK = str(Path(sys.executable).parent / "seamask")
FREE_PORTS = ["--grpc-port", "0", "--http-port", "0", "--metrics-port", "0"]


def seamask(*arguments, status=0, **options):
    """Run the command as a user would, and return all that it printed."""
    command = [SEAMASK, *map(str, arguments)]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=400, **options)
    assert done.returncode == status, done.stdout
    assert "Traceback" not in done.stdout, done.stdout
    return done.stdout


@contextmanager
def launched(*command, **options):
    """A `seamask serve` command once it is ready. Yields its process, with what it printed and its addresses."""
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            process.printed = ""
            while "Ready:" not in process.printed:
                process.printed += (line := process.stdout.readline())
                assert line, process.printed
            process.at = dict(re.findall(r"(\w+) on [\d.]+:(\d+)", process.printed))
            process.url = f"127.0.0.1:{process.at['gRPC']}"
            yield process
        finally:
            process.terminate()


def encoded(image, format="JPEG", **options):
    buffer = io.BytesIO()
    image.save(buffer, format, **options)
    return buffer.getvalue()


@cache
def seascape():
    """A 1080p JPEG with two ships."""
    return encoded(draw_seascape(), quality=92)


def iou(one, other):
    return float(coco_mask.iou([one], [other], [0])[0, 0])


def box_mask(size, x0, y0, x1, y1):
    mask = np.zeros(size, bool)
    mask[y0:y1, x0:x1] = True
    return rle.encode(mask)


def instances(size, *rows):
    """From rows of class id, class name, score and box."""
    masks = [box_mask(size, *box) for *_, box in rows]
    ids, names, scores = ([row[column] for row in rows] for column in range(3))
    return Instances(
        rle.boxes(masks), np.array(scores, np.float32), np.array(ids, np.int32), np.array(names, str), masks, size
    )


def write_shapes(folder, splits=(("train", 8), ("val", 3))):
    """Each photo but the last of a split has a red box and a yellow wedge. Category ids start at 0, and have a gap."""
    rng = np.random.default_rng(0)
    for split, count in splits:
        (folder / split).mkdir(parents=True)
        photos, annotations = [], []
        for index in range(count):
            picture = Image.fromarray(rng.integers(40, 90, (128, 192, 3), np.uint8))
            x, y = rng.integers(5, 30, 2).tolist()
            outlines = {
                (0, "red"): [x, y, x + 55, y, x + 55, y + 40, x, y + 40],
                (7, "yellow"): [x + 80, y + 85, x + 150, y + 85, x + 115, y + 20],
            }
            for (category, colour), points in outlines.items() if index < count - 1 else ():
                ImageDraw.Draw(picture).polygon(points, colour)
                row = {"image_id": index, "category_id": category, "segmentation": [points]}
                annotations.append({"id": len(annotations), **row})
            picture.save(folder / split / f"{index}.png")
            photos.append({"id": index, "file_name": f"{index}.png", "height": 128, "width": 192})
        categories = [{"id": 0, "name": "box"}, {"id": 7, "name": 'wedge "楔" [b]'}]
        labels = {"images": photos, "annotations": annotations, "categories": categories}
        (folder / f"{split}.json").write_text(json.dumps(labels))
    return folder
