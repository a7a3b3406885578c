import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy.ndimage import map_coordinates

from seamask import rle
from seamask_serving.graph import Slots
from seamask_serving.masks import paste, to_instances

margins = st.integers(0, 2)
FULL = np.full((4, 4), 255, np.uint8)


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=6)), margins, margins, margins, margins)
def test_the_rle_of_a_box_equals_pycocotools(box, top, bottom, left, right):
    whole = np.pad(box, ((top, bottom), (left, right)))
    region = np.array([left, top, left + box.shape[1], top + box.shape[0]], float)
    assert paste(box * np.uint8(255), region, whole.shape) == (rle.encode(whole) if box.any() else None)


@given(st.integers(0, 2**32 - 1))
def test_paste_equals_a_bilinear_resize_up_or_down(seed):
    rng, size = np.random.default_rng(seed), (90, 120)
    small = rng.integers(0, 256, rng.integers(1, 30, 2), np.uint8)
    region = np.tile(rng.uniform(-20, 60, 2), 2) + np.array([0, 0, *rng.uniform(25, 200 ** rng.random() + 25, 2)])
    x0, y0, x1, y1 = region
    y, x = np.indices(size) + 0.5
    places = (y - y0) / (y1 - y0) * small.shape[0] - 0.5, (x - x0) / (x1 - x0) * small.shape[1] - 0.5
    values = map_coordinates(small.astype(float), places, order=1, mode="nearest") - 127.5
    in_box = (x > np.floor(x0)) & (x < np.ceil(x1)) & (y > np.floor(y0)) & (y < np.ceil(y1))
    pasted = paste(small, region, size)
    actual = rle.decode([pasted])[0] if pasted else np.zeros(size, bool)
    assert not ((actual != (values > 0) & in_box) & (abs(values) > 0.01)).any()
    assert pasted == (rle.encode(actual) if actual.any() else None)


def test_paste_puts_an_edge_where_the_logits_cross_zero():
    small = np.array([[255, 255, 0, 0], [255, 255, 0, 0], [0, 0, 0, 0], [0, 0, 0, 0]], np.uint8)
    assert rle.boxes([paste(small, np.array([100.0, 20, 160, 60]), (200, 600))]).tolist() == [[100, 20, 130, 40]]


@pytest.mark.parametrize("region", [(0, 0, 0, 0), (70, 0, 90, 10), (5.5, 5.5, 5.5, 9)])
def test_an_empty_or_outside_region_gives_no_mask(region):
    assert paste(FULL, np.array(region, float), (50, 60)) is None


@pytest.mark.parametrize(("threshold", "names", "truncated"), [(0.5, ["b", "a"], False), (0.1, ["b", "a", "a"], True)])
def test_slots_are_ranked_scaled_and_cut_at_the_threshold(threshold, names, truncated):
    slots = Slots(
        np.array([0.6, 0.2, 0.9, 0.95], np.float32),
        np.array([0, 0, 1, 1], np.int32),
        np.array([[0, 0, 10, 10], [0, 0, 5, 5], [40, 20, 60, 40], [0, 31, 9, 40]], np.float32),  # the last is padding
        np.stack([FULL] * 4),
        np.array([0.15], np.float32),
    )
    found = to_instances(slots, (30, 50), (60, 150), threshold, ["a", "b"])
    assert (found.class_name.tolist(), found.truncated) == (names, truncated)
    assert found.xyxy[:2].tolist() == [[120, 40, 150, 60], [0, 0, 30, 20]]
