import numpy as np
import pytest
from helpers import instances
from hypothesis import given
from hypothesis import strategies as st

from seamask import BadRequestError

SIZE = (100, 200)
FOUND = instances(
    SIZE,
    (1, "sargassum", 0.9, (0, 50, 100, 100)),
    (1, "sargassum", 0.8, (50, 50, 120, 100)),
    (0, "ulva_prolifera", 0.7, (100, 50, 140, 100)),
    (2, "disturbance", 0.6, (0, 0, 200, 10)),
)
LOWER_HALF = [(0, 50), (200, 50), (200, 100), (0, 100)]


def test_overlaps_count_once_and_a_disturbance_is_not_algae():
    assert FOUND.coverage() == {"sargassum": 0.3, "ulva_prolifera": 0.1, "disturbance": 0.1}
    assert FOUND.algae_coverage() == 0.35


@pytest.mark.parametrize(
    "water", [LOWER_HALF, np.array(LOWER_HALF[::-1]), [(-50, 50), (900, 50), (900, 300), (-50, 300)]]
)
def test_a_polygon_is_measured_in_place_of_the_frame(water):
    assert FOUND.coverage(water) == {"sargassum": 0.6, "ulva_prolifera": 0.2, "disturbance": 0}
    assert FOUND.algae_coverage(water) == 0.7


def test_nothing_found_covers_nothing():
    assert (FOUND[[]].coverage(), FOUND[[]].algae_coverage(LOWER_HALF)) == ({}, 0)


@pytest.mark.parametrize(
    "water",
    [
        [],
        [(0, 0), (9, 9)],
        [(300, 0), (400, 0), (400, 50)],
        [(0, 0.5), (1, 0.5), (1, 1), (0, 1)],
        [(0, 0), (9, 9), (np.nan, 1)],
        "sea",
    ],
)
def test_a_polygon_that_cannot_be_meant_is_refused(water):
    with pytest.raises(BadRequestError, match="water polygon"):
        FOUND.algae_coverage(water)


@given(st.lists(st.tuples(*[st.integers(0, 99)] * 4), min_size=1, max_size=6))
def test_it_equals_counting_pixels(corners):
    found = instances(SIZE, *((1, "sargassum", 0.5, (x, y, x + w + 1, y + h + 1)) for x, y, w, h in corners))
    assert found.algae_coverage() == pytest.approx(found.masks().any(0).mean())
