import pytest
from helpers import box_mask, instances
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from seamask_training import scoring
from seamask_training.data.dataset import Outline, read_split

SIZE = (200, 200)
SMALL, LARGE = (0, 0, 20, 20), (50, 50, 190, 190)
TRUTH = [Outline("buoy", box_mask(SIZE, *SMALL)), Outline("ship", box_mask(SIZE, *LARGE))]


def test_classes_match_by_name_and_are_reported_by_size():
    report = scoring.report([scoring.Case(TRUTH, instances(SIZE, (0, "ship", 0.9, LARGE)))], ["buoy", "ship"])
    assert [report["mask"][name] for name in ("AP", "AP_small", "AP_medium", "AP_large")] == pytest.approx(
        [0.5, 0, None, 1]
    )
    assert [report["classes"][name]["box"]["AR100"] for name in ("buoy", "ship")] == [0, 1]


def test_finding_nothing_scores_zero():
    assert scoring.metrics([scoring.Case(TRUTH, instances(SIZE))], ["buoy", "ship"])["AP"] == 0


def test_the_threshold_falls_between_true_and_false_objects():
    cases = [
        scoring.Case(TRUTH[1:], instances(SIZE, (0, "ship", 0.805, LARGE))),
        scoring.Case([], instances(SIZE, (0, "ship", 0.595, SMALL))),
    ]
    assert scoring.best_threshold(cases, ["ship"]) == 0.7


@pytest.mark.parametrize("kind", ["segm", "bbox"])
def test_scores_equal_pycocotools_on_the_raw_label_file(kind, data, client):
    photos, truth = read_split(data / "ships", "val").photos[:25], COCO(data / "ships" / "val.json")
    cases = [scoring.Case(photo.outlines, client.segment(photo.path, "ships", threshold=0.05)) for photo in photos]
    ids = [image["id"] for image in truth.dataset["images"][:25]]
    rows = [row for id_, case in zip(ids, cases, strict=True) for row in case.found.to_coco(id_)]
    evaluation = COCOeval(truth, truth.loadRes(rows), kind)
    evaluation.params.imgIds = ids
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    ours = scoring.metrics(cases, ["ship"], kind)
    assert [ours["AP"], ours["AP75"], ours["AR100"]] == pytest.approx(evaluation.stats[[0, 2, 8]])
