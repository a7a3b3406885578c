import json

import numpy as np
import pytest
from helpers import instances
from PIL import Image
from pycocotools import mask as coco_mask

from seamask import BadImageError

SIZE = (100, 200)
THREE = instances(
    SIZE, (0, "ship", 0.9, (10, 40, 60, 90)), (2, "buoy", 0.6, (100, 50, 110, 70)), (0, "ship", 0.3, (150, 0, 200, 9))
)


@pytest.mark.parametrize(
    ("index", "rows"),
    [(1, [1]), (-1, [2]), (slice(2), [0, 1]), ([2, 0], [2, 0]), (THREE.class_name == "ship", [0, 2]), ([], [])],
)
def test_indexing_keeps_the_arrays_parallel(index, rows):
    picked = THREE[index]
    assert len(picked) == len(rows)
    assert picked.xyxy.shape == (len(rows), 4)
    assert picked.confidence.tolist() == THREE.confidence[rows].tolist()
    assert picked.rle == [THREE.rle[row] for row in rows]
    assert picked.masks().shape == (len(rows), *SIZE)


def test_masks_are_boolean_and_upright():
    masks = THREE.masks()
    assert masks.dtype == bool
    assert masks[0, 40:90, 10:60].all()
    assert masks[0].sum() == 2500


def test_coco_rows_survive_json_and_pycocotools():
    row = json.loads(json.dumps(THREE.to_coco(image_id=7)))[1]
    assert (row["image_id"], row["category_id"], row["bbox"]) == (7, 3, [100, 50, 10, 20])
    assert coco_mask.area(row["segmentation"]) == 200


def test_draw_tints_the_objects_on_a_copy():
    image = Image.new("RGB", SIZE[::-1])
    picture = np.asarray(THREE.draw(image))
    assert 0 < picture[65, 35, 0] < picture[65, 10, 0]  # the inside, then the outline
    assert not picture[95, 80].any()
    assert not np.asarray(image).any()


def test_draw_refuses_an_image_of_another_size():
    with pytest.raises(BadImageError, match=r"\(10, 20\)"):
        THREE.draw(Image.new("RGB", (20, 10)))


@pytest.mark.parametrize("found", [THREE, THREE[[]]])
def test_supervision_gets_the_same_objects(found):
    detections = found.to_supervision()
    assert len(detections) == len(found)
    assert detections.area.tolist() == found.masks().sum((1, 2)).tolist()
    assert detections["class_name"].tolist() == found.class_name.tolist()
