from pathlib import Path

from helpers import box_mask, instances

from seamask_training import mistakes
from seamask_training.data.dataset import Outline, Photo

SIZE = (100, 200)


def test_each_label_is_found_once_by_its_own_class_and_a_crowd_excuses():
    truth = [
        Outline("ship", box_mask(SIZE, 0, 0, 40, 40)),
        Outline("ship", box_mask(SIZE, 50, 0, 90, 40)),
        Outline("ship", box_mask(SIZE, 100, 50, 200, 100), crowd=True),
    ]
    found = instances(
        SIZE,
        (0, "ship", 0.9, (0, 0, 40, 36)),
        (0, "ship", 0.8, (0, 0, 40, 40)),
        (1, "buoy", 0.7, (50, 0, 90, 40)),
        (0, "ship", 0.6, (120, 60, 140, 80)),
    )
    for by_boxes in (False, True):
        result = mistakes.find(Photo(Path(), truth), found, by_boxes)
        assert (list(result.false.class_name), result.missed) == (["ship", "buoy"], [truth[1]])
    empty = mistakes.find(Photo(Path()), found[:1], False)
    nothing_found = mistakes.find(Photo(Path(), truth), found[:0], False)
    assert mistakes.summary([result, empty, nothing_found]) == {"false_per_frame": 1.0, "recall": 0.25}
    assert mistakes.summary([empty])["recall"] is None
