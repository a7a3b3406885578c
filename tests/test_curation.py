"""`stats`, `select`, `merge`, `dedupe` and `split`."""

import re
from collections import Counter

import numpy as np
import pytest
from helpers import box_mask, seamask, write_shapes
from PIL import Image, ImageDraw, ImageEnhance, ImageOps

from seamask import images
from seamask_training import sheets
from seamask_training.curation import duplicates, editing, splitting
from seamask_training.data.dataset import Outline, Photo, Split, read_split, read_splits
from seamask_training.data.draft import new_dataset
from seamask_training.errors import DatasetError

SIZE = (144, 192)
WEDGE = 'wedge "楔" [b]'
SHARES = {"train": 0.8, "val": 0.2, "test": 0}


def view(seed):
    """A picture that is like no other."""
    return Image.fromarray(np.random.default_rng(seed).integers(0, 255, (18, 24, 3), np.uint8)).resize(SIZE[::-1])


def saved(folder, name, picture, *classes, box=(20, 20, 80, 60)):
    (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
    picture.save(path)
    size = picture.size[::-1]
    return Photo(path, [Outline(each, box_mask(size, *box)) for each in classes], size, name)


def splits_of(**photos):
    classes = tuple(dict.fromkeys(row.class_name for each in photos.values() for p in each for row in p.outlines))
    return {name: Split(classes, each) for name, each in photos.items()}


def written(folder, splits):
    with new_dataset(folder) as draft:
        draft.write(splits)
    return folder


def objects(split):
    return Counter(row.class_name for photo in split.photos for row in photo.outlines)


def names(splits):
    return {name: sorted(photo.name for photo in split.photos) for name, split in splits.items()}


def test_stats_counts_by_class_and_size_and_draws(tmp_path):
    sides = (31, 32, 95, 96, 96)
    photos = [saved(tmp_path, f"{n}.png", view(n), "$tug^$", box=(0, 0, side, side)) for n, side in enumerate(sides)]
    photos[0].outlines.append(Outline(WEDGE, box_mask(SIZE, 0, 0, 9, 9), box_only=True))
    source = written(tmp_path / "set", splits_of(train=[*photos, saved(tmp_path, "sea.png", view(9))]))
    printed = re.sub(" +", " ", seamask("dataset", "stats", source, cwd=tmp_path))
    for row in ("train (all) 6 6 2 2 2 1 0", "$tug^$ 5 5 1 2 2 0 0", f"{WEDGE} 1 1 1 0 0 1 0", "(none) 1"):
        assert row in printed
    assert Image.open(tmp_path / "out/stats/labels.jpg").height == 2 * sheets.TILE[1]
    assert Image.open(tmp_path / "out/stats/plots.png").width > 1000


def test_stats_takes_a_dataset_with_no_object(tmp_path):
    source = written(tmp_path / "set", splits_of(train=[saved(tmp_path, "sea.png", view(0))]))
    assert "(none)" in seamask("dataset", "stats", source, "--out", tmp_path / "plots")


@pytest.mark.parametrize(
    ("keep", "renames", "expected"),
    [
        (["box"], [], {"box": 7}),
        ([], ["box=crate"], {"crate": 7, WEDGE: 7}),
        ([], ["*=thing"], {"thing": 14}),
        (["box"], ["*=thing"], {"thing": 7}),
        (["box"], [f"{WEDGE} = box"], {"box": 14}),
        ([WEDGE], [f"box={WEDGE}", f"{WEDGE}=sail"], {WEDGE: 7, "sail": 7}),
    ],
)
def test_select_keeps_renames_and_merges(keep, renames, expected, shapes):
    train = editing.select(read_splits(shapes), keep, renames, drop_empty=False)["train"]
    assert (objects(train), set(train.classes), len(train.photos)) == (expected, set(expected), 8)


@pytest.mark.parametrize(
    ("keep", "renames", "cause"),
    [
        (["Box"], [], "no class 'Box'; its classes are: box, "),
        ([], ["boat=ship"], "no class"),
        ([], ["box"], "OLD=NEW"),
    ],
)
def test_select_refuses_a_class_that_is_not_there(keep, renames, cause, shapes):
    with pytest.raises(DatasetError, match=cause):
        editing.select(read_splits(shapes), keep, renames, drop_empty=False)


def test_merge_matches_classes_by_name_and_keeps_namesakes_apart(shapes, tmp_path):
    other = write_shapes(tmp_path / "other", (("train", 3), ("valid", 2), ("test", 2)))
    seamask("dataset", "select", other, "--keep", WEDGE, "--drop-empty", "--out", tmp_path / "wedges")
    seamask("dataset", "merge", tmp_path / "wedges", shapes, "--out", tmp_path / "all")
    merged, parts = read_splits(tmp_path / "all"), [read_splits(tmp_path / "wedges"), read_splits(shapes)]
    assert {name: objects(split) for name, split in merged.items()} == {
        "train": {WEDGE: 9, "box": 7},
        "val": {WEDGE: 3, "box": 2},
        "test": {WEDGE: 1},
    }

    def content(photos):
        return [(photo.path.read_bytes(), [row[:2] for row in photo.outlines]) for photo in photos]

    assert content(merged["val"].photos) == content(photo for part in parts for photo in part["val"].photos)


def test_dedupe_keeps_the_copy_outside_train(tmp_path):
    kept = saved(tmp_path, "kept.png", view(0), "ship")
    train = [saved(tmp_path, name, view(seed), "ship") for name, seed in (("a.png", 0), ("b.jpg", 0), ("c.png", 1))]
    source = written(tmp_path / "set", splits_of(train=train, val=[kept]))
    printed = seamask("dataset", "dedupe", source, "--out", tmp_path / "clean")
    assert "train/a.png is a copy of val/kept.png\ntrain/b.jpg is a near copy of val/kept.png\n" in printed
    assert names(read_splits(tmp_path / "clean")) == {"train": ["c.png"], "val": ["kept.png"]}


ALTERATIONS = {
    "halved": lambda picture: picture.reduce(2),
    "stretched": lambda picture: picture.resize((960, 540)),
    "mirrored": ImageOps.mirror,
    "brightened": lambda picture: ImageEnhance.Brightness(picture).enhance(1.2),
    "grey": ImageOps.grayscale,
    "cropped": lambda picture: ImageOps.crop(picture, (20, 8, 4, 16)),
}


@pytest.mark.parametrize("alteration", ALTERATIONS)
def test_dedupe_finds_altered_photos_and_no_others(alteration, data, tmp_path):
    originals = read_split(data / "ships", "val").photos[:30]
    altered = [saved(tmp_path, p.name, ALTERATIONS[alteration](images.load(p.path))) for p in originals[:10]]
    _, copies = duplicates.dedupe(splits_of(train=altered, val=originals))
    assert {(copy.dropped, copy.kept) for copy in copies} == set(zip(altered, originals, strict=False))


def test_dedupe_finds_more_copies_than_a_photo_has_neighbours(tmp_path):
    shades = [ImageEnhance.Brightness(view(0)).enhance(1 - n / 100) for n in range(4 * duplicates.NEIGHBOURS)]
    photos = [saved(tmp_path, f"{n}.png", picture) for n, picture in enumerate(shades)]
    rest, copies = duplicates.dedupe(splits_of(train=photos))
    assert rest["train"].photos == list({copy.kept for copy in copies}) == photos[:1]


def test_dedupe_finds_barely_cropped_copies_with_small_objects(tmp_path):
    pictures = [view(n).resize((640, 480)) for n in range(4)]
    pictures += [each.resize(each.size, box=(8, 6, 640, 480)) for each in pictures]
    photos = [saved(tmp_path, f"{n}.jpg", each, "boat", box=(30, 30, 70, 50)) for n, each in enumerate(pictures)]
    assert duplicates.dedupe(splits_of(train=photos))[0]["train"].photos == photos[:4]


def test_frames_of_one_camera_are_no_copies_if_a_boat_has_moved(tmp_path):
    frames = []
    for x in (20, 90, 150):
        ImageDraw.Draw(picture := view(0)).polygon([(x, 100), (x + 14, 100), (x + 7, 90)], "white", "black")
        frames.append(saved(tmp_path, f"{x}.png", picture, "boat", box=(x, 90, x + 14, 100)))
    assert len(duplicates.look_alikes(frames)) == 3
    assert duplicates.dedupe(splits_of(train=frames))[1] == []


def test_dedupe_compares_a_few_pairs_for_each_photo_even_if_all_look_alike():
    rng, count = np.random.default_rng(0), 300
    thumbnails = np.asarray(view(0).convert("L").resize((64, 64))) + rng.normal(0, 4, (count, 64, 64))
    assert count <= len(list(duplicates._proposals(list(thumbnails)))) <= 2 * duplicates.NEIGHBOURS * count


def test_split_is_seeded_and_balanced_by_class(tmp_path):
    kinds = [["ship"]] * 30 + [["ship", "tug"]] * 10 + [["rare"]] * 5 + [[]] * 5
    photos = [saved(tmp_path, f"IMG_{n}.png", view(n), *each) for n, each in enumerate(kinds)]
    one, again, other = (
        splitting.split(splits_of(train=given), SHARES, seed, by_camera=True)
        for given, seed in ((photos, 1), (photos[::-1], 1), (photos, 2))
    )
    assert names(one) == names(again) != names(other)
    for splits in (one, other):
        assert objects(splits["val"]) == {"ship": 8, "tug": 2, "rare": 1}
        assert (len(splits["train"].photos), len(splits["val"].photos)) == (40, 10)


@pytest.mark.parametrize(
    ("name", "same_view"),
    [
        ("pier {group}/{n}.png", False),
        ("cam{group}_{n:06}.png", False),
        ("cam{group} 2026-03-01T10-00-{n:02}.png", False),
        ("{group}_jpg.rf.0f{n}.png", False),
        ("{n}{group}.png", True),
    ],
)
def test_split_keeps_a_camera_or_a_photo_with_its_copies(name, same_view, tmp_path):
    groups = {}
    for group, n in np.ndindex(5, 4):
        picture = view(group) if same_view else view([group, n])
        groups[saved(tmp_path, name.format(group=group, n=n), picture, "ship")] = group
    splits = splitting.split(splits_of(train=list(groups)), SHARES, 0, by_camera=True)
    assert list(Counter(map(groups.get, splits["val"].photos)).values()) == [4]


def test_a_lone_camera_is_split_in_stretches_and_says_so(tmp_path):
    photos = [saved(tmp_path, f"pier_{n}.png", view(n), "ship") for n in range(30)]
    source = written(tmp_path / "set", splits_of(train=photos[:20], val=photos[20:]))
    assert "too few cameras" in seamask("dataset", "split", source, "--test", 0.1, "--out", tmp_path / "out")
    splits = read_splits(tmp_path / "out")
    stretches = {name: {int(re.search(r"\d+", p.name)[0]) // 3 for p in each.photos} for name, each in splits.items()}
    assert {name: len(each) for name, each in stretches.items()} == {"train": 7, "val": 2, "test": 1}


def test_copies_of_one_photo_cannot_be_split(tmp_path):
    photos = [saved(tmp_path, f"{n}.png", view(0), "ship") for n in range(3)]
    with pytest.raises(DatasetError, match="too few different photos"):
        splitting.split(splits_of(train=photos), SHARES, 0, by_camera=True)
