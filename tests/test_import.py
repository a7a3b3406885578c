import io
import json
import os
import resource
import signal
import subprocess
import sys
import tempfile
import zipfile
from contextlib import suppress
from pathlib import Path

import pytest
from helpers import encoded, iou, seamask
from hypothesis import given, settings
from hypothesis import strategies as st
from label_files import (
    BOXED,
    FLAT,
    HEIGHT,
    HULL,
    MASK,
    OUTLINED,
    PHOTO,
    WIDTH,
    YOLO_BOX,
    YOLO_POLYGON,
    as_bytes,
    beside,
    coco,
    drawn,
    labelme,
    shape,
    write_folder,
    write_zip,
    yolo,
)
from PIL import ExifTags, Image

from seamask import rle
from seamask.errors import SeamaskError
from seamask_training.data.dataset import check_photos, read_splits
from seamask_training.errors import DatasetError
from seamask_training.importing.run import REPORT_FILE, Options, import_dataset


def imported(folder, files, write=write_folder, **options):
    """The photos of each split as they are read back, and the report."""
    import_dataset(write(folder / "source", files), folder / "out", Options(**options))
    splits = {name: split.photos for name, split in read_splits(folder / "out").items()}
    check_photos([photo for photos in splits.values() for photo in photos])
    return splits, (folder / "out" / REPORT_FILE).read_text()


def only_object(splits):
    ((photo,),) = splits.values()
    (outline,) = photo.outlines
    return outline


def names(splits):
    return {split: [photo.name for photo in photos] for split, photos in splits.items()}


def entries(folder):
    return sorted(path.name for path in folder.iterdir())


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("write", [write_folder, write_zip])
@pytest.mark.parametrize("form", OUTLINED)
def test_every_form_gives_the_same_mask(form, write, tmp_path):
    splits, report = imported(tmp_path, OUTLINED[form], write)
    outline = only_object(splits)
    assert (list(splits), outline.class_name, outline.box_only, outline.crowd) == (["train"], "ship", False, False)
    assert iou(outline.mask, rle.encode(MASK)) >= 0.98
    assert "Dropped nothing" in report


@pytest.mark.parametrize("form", BOXED)
def test_every_form_of_box_is_the_same_box(form, tmp_path):
    outline = only_object(imported(tmp_path, BOXED[form])[0])
    assert (outline.class_name, outline.box_only) == ("ship", True)
    assert rle.boxes([outline.mask]).tolist() == [[40, 50, 300, 205]]


def test_boxes_saved_as_polygons_are_pointed_out(tmp_path):
    files = beside(coco(segmentation=[[40, 50, 300, 50, 300, 205, 40, 205]]))
    assert "--as-boxes" in imported(tmp_path / "1", files)[1]
    assert only_object(imported(tmp_path / "2", files, as_boxes=True)[0]).box_only


def test_a_circle_is_its_centre_and_a_point_of_its_rim(tmp_path):
    outline = only_object(imported(tmp_path, beside(labelme(shape([(150, 100), (120, 60)], "circle"))))[0])
    assert iou(outline.mask, rle.encode(drawn("ellipse", [(100, 50), (200, 150)]))) >= 0.98


def test_shapes_are_one_object_only_within_a_group_and_a_class(tmp_path):
    shapes = [shape(), shape(), shape(group=1), shape(group=1), shape(group=1, label="tug")]
    (photo,) = imported(tmp_path, beside(labelme(*shapes)))[0]["train"]
    assert [outline.class_name for outline in photo.outlines] == ["ship", "ship", "ship", "tug"]


def test_a_crowd_stays_one(tmp_path):
    splits, report = imported(tmp_path, beside(coco(segmentation=rle.encode(MASK), iscrowd=1)))
    assert only_object(splits).crowd
    assert "not trained on" in report


@pytest.mark.parametrize(
    "labels",
    [
        {"a.json": labelme(shape())},
        {"a.txt": YOLO_POLYGON},
        {
            "a.json": coco(
                image={"height": WIDTH, "width": HEIGHT}, segmentation=[[v for x, y in HULL for v in (y, WIDTH - x)]]
            )
        },
    ],
    ids=["as displayed", "in shares", "as stored"],
)
def test_labels_of_a_rotated_photo_lie_on_it_as_displayed(labels, tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    photo = encoded(Image.open(io.BytesIO(PHOTO)).transpose(Image.Transpose.ROTATE_90), exif=exif)
    assert iou(only_object(imported(tmp_path, {"a.jpg": photo} | labels)[0]).mask, rle.encode(MASK)) >= 0.98


@pytest.mark.parametrize(
    "files",
    [
        {"train/a.jpg": PHOTO, "valid/a.jpg": PHOTO}
        | {f"{n}/_annotations.coco.json": coco() for n in ("train", "valid")},
        {"train2017/a.jpg": PHOTO, "val2017/a.jpg": PHOTO}
        | {f"annotations/instances_{n}2017.json": coco() for n in ("train", "val")},
        {f"{n}/{name}": each for n in ("Train", "Validation") for name, each in beside(labelme(shape())).items()},
        {f"{n}/{name}": each for n in ("train", "valid") for name, each in yolo(YOLO_BOX).items()},
    ],
)
def test_splits_are_kept_and_namesakes_kept_apart(files, tmp_path):
    assert names(imported(tmp_path, files)[0]) == {"train": ["a.jpg"], "val": ["a.jpg"]}


def test_data_yaml_and_lists_of_photos_say_which_split(tmp_path):
    files = {f"{n}/a{n}.{kind}": each for n in "123" for kind, each in (("jpg", PHOTO), ("txt", YOLO_BOX))}
    files |= {"data.yaml": "train: C:\\sets\\1\nval: ./2/\nnames: [no, 1.10]", "test.txt": "./3/a3.jpg\r\n"}
    splits, _ = imported(tmp_path, files)
    assert names(splits) == {"train": ["1/a1.jpg"], "val": ["2/a2.jpg"], "test": ["3/a3.jpg"]}
    assert splits["val"][0].outlines[0].class_name == "1.10"


def test_a_linked_folder_of_photos_and_a_single_file_are_read(tmp_path):
    write_folder(tmp_path, {"disk/a.jpg": PHOTO, "disk/b.jpg": PHOTO, "set/annotations/boats.json": coco()})
    (tmp_path / "set" / "images").symlink_to(tmp_path / "disk")
    splits = import_dataset(tmp_path / "set" / "annotations" / "boats.json", tmp_path / "out")
    assert [photo.name for photo in splits["train"].photos] == ["a.jpg"]


def test_photos_with_no_object_are_kept_if_the_labels_say_so(tmp_path):
    files = beside(labelme(shape())) | {"b.jpg": PHOTO, "b.json": labelme(path="b.jpg"), "c.jpg": PHOTO}
    splits, report = imported(tmp_path / "1", files)
    assert names(splits) == {"train": ["a.jpg", "b.jpg"]}
    assert "c.jpg: photo dropped: no label file has it" in report
    assert len(imported(tmp_path / "2", files, keep_unlabelled=True)[0]["train"]) == 3
    files = yolo(YOLO_BOX, **{"images/b.jpg": PHOTO, "labels/b.txt": "", "images/c.jpg": PHOTO, "plots/d.jpg": PHOTO})
    assert names(imported(tmp_path / "3", files)[0]) == {"train": ["a.jpg", "b.jpg", "c.jpg"]}


GOOD = {"coco": {"z.jpg": PHOTO, "z.json": coco("z.jpg")}, "labelme": {"z.jpg": PHOTO, "z.json": labelme(shape())}}
GOOD["yolo"] = {"images/z.jpg": PHOTO, "labels/z.txt": YOLO_POLYGON}


@pytest.mark.parametrize(
    ("kind", "files", "note"),
    [
        ("coco", {"a.json": coco("gone.jpg")}, "a.json, gone.jpg: photo dropped: there is no photo"),
        ("coco", {"a.heic": b"", "a.json": coco("a.heic")}, "'a.heic'; photos end in .jpg"),
        ("coco", beside(coco(category_id=3)), "a.json, annotation 1: object dropped: no category has the id 3"),
        ("coco", beside(coco(segmentation=[FLAT[:-1]])), "x, y pairs"),
        ("coco", beside(coco(segmentation={"size": [HEIGHT, WIDTH], "counts": [5]})), "do not add up"),
        ("coco", beside(coco(image={"width": "n/a"})), "a.jpg: photo dropped: at width: Input should be a"),
        ("coco", beside(coco(image={"width": 200})), "its labels say (240, 200)"),
        ("coco", beside(coco()) | {"a.jpg": PHOTO[:900]}, "a.jpg cannot be used: it is damaged"),
        ("coco", {"b.jpg": PHOTO, "all.json": as_bytes(coco("b.jpg"))[:-9]}, "all.json: file dropped: it is not valid"),
        ("labelme", beside(labelme(shape(HULL[:2], "line"))), "a.json, shape 1: object dropped: a line"),
        ("labelme", beside(labelme(shape(label=" "))), "its class has no name"),
        ("labelme", beside(labelme(shape([(400, 0), (500, 0), (500, 90)]))), "covers no pixel"),
        ("labelme", beside("{"), "a.jpg: photo dropped: its label file was not read"),
        ("yolo", yolo("2 .5 .5 .1 .1"), "labels/a.txt, line 1: object dropped: no class has the number 2"),
        ("yolo", yolo("1 170 127 260 155"), "a share of the photo"),
        ("yolo", yolo("1 nan .5 .1 .1"), "a share of the photo"),
        ("yolo", yolo("ship .5 .5 .1 .1"), "not a row of numbers"),
        ("yolo", yolo(YOLO_BOX.encode("utf-16")), "not UTF-8"),
        ("yolo", yolo(YOLO_BOX, **{"images/a.png": PHOTO}), "could label images/a.jpg or images/a.png"),
        ("yolo", {"labels/gone.txt": YOLO_BOX}, "labels/gone.txt: file dropped: no photo has its name"),
    ],
)
def test_what_is_dropped_is_named_and_never_passes_for_an_empty_photo(kind, files, note, tmp_path):
    splits, report = imported(tmp_path, GOOD[kind] | files, keep_unlabelled=True)
    assert names(splits) == {"train": ["z.jpg"]}
    assert note in report
    assert "Dropped 1 " in report


def two_cameras():
    labels = coco("north/a.jpg", category_id=0)
    labels["images"].append(labels["images"][0] | {"id": 1, "file_name": "south/a.jpg"})
    labels["annotations"].append(coco(image_id=1)["annotations"][0])
    return {"south/a.jpg": PHOTO, "all.json": labels}


@pytest.mark.parametrize(
    "files",
    [
        two_cameras(),
        {"val/a.jpg": PHOTO, "val.json": coco(), "train/b.jpg": PHOTO, "train.json": coco(category_id=0)},
        {"20240101-1.jpg": PHOTO, "20240101-1.txt": YOLO_POLYGON, "20240102-1.txt": YOLO_BOX, "x.names": "b\nship"},
    ],
)
def test_the_labels_of_a_missing_photo_do_not_go_to_a_namesake(files, tmp_path):
    outline = only_object(imported(tmp_path, files)[0])
    assert (outline.class_name, outline.box_only) == ("ship", False)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"a.jpg": PHOTO}, "found no COCO, LabelMe or YOLO labels"),
        ({"obj_train_data/a.txt": YOLO_BOX}, "export the labels with their images"),
        ({"result.json": coco()}, "export the labels with their images"),
        ({"b.jpg": PHOTO, "a.txt": YOLO_BOX}, "No photo has the name of a.txt"),
        (beside(coco()) | {"a.txt": YOLO_BOX}, "several formats.*--format"),
        (beside(coco()) | {"b.json": coco()}, "both a.json and b.json label a.jpg"),
        (yolo(YOLO_BOX, **{"data.yaml": "names: [a"}), "cannot read the classes in data.yaml"),
        (yolo(YOLO_BOX, **{"old.yaml": "names: [a]"}), "name different classes"),
    ],
)
def test_a_source_that_cannot_be_read_is_refused_and_leaves_nothing(files, cause, tmp_path):
    with pytest.raises(DatasetError, match=cause):
        imported(tmp_path, files)
    assert entries(tmp_path) == ["source"]


def test_names_stay_text(tmp_path):
    name, label = '船 it\'s "a" $(touch x); [red]`b` 50%.jpg', "[/b] 油轮 $HOME \x1b[31m"
    source = write_folder(
        tmp_path / "my [b]set", {name: PHOTO, "ярлыки.json": coco(name, name=label), "[/]x.json": "{"}
    )
    printed = seamask("dataset", "import", source, "--out", "a b;c", cwd=tmp_path)
    assert "[/b] 油轮 $HOME \\x1b[31m" in printed
    assert "[/]x.json: file dropped" in printed
    (photo,) = read_splits(tmp_path / "a b;c")["train"].photos
    assert (photo.path.name, photo.outlines[0].class_name) == (name, label)


def test_a_file_name_that_is_not_utf8_is_imported(tmp_path):
    stem = os.fsdecode("船".encode("gbk"))
    assert only_object(imported(tmp_path, {f"{stem}.jpg": PHOTO, f"{stem}.txt": YOLO_BOX})[0]).box_only


def test_a_zip_writes_nothing_outside_and_may_have_backslashes(tmp_path):
    files = {"..\\..\\..\\..\\..\\images\\a.jpg": PHOTO, "../../../../../labels/a.txt": YOLO_BOX}
    with zipfile.ZipFile(tmp_path / "set.zip", "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    import_dataset(tmp_path / "set.zip", tmp_path / "deep" / "out")
    assert set(contents(tmp_path)) == {
        "set.zip",
        *(f"deep/out/{n}" for n in (REPORT_FILE, "train.json", "train/a.jpg")),
    }


def test_neither_the_source_nor_a_dataset_is_ever_changed(tmp_path):
    imported(tmp_path, OUTLINED["LabelMe with the photo inside"])
    before = contents(tmp_path)
    assert [name for name in before if name.startswith("source")] == ["source/a.json"]
    for target, cause in (("out", "not empty"), ("source/out", "would change"), ("source", "would change")):
        with pytest.raises(DatasetError, match=cause):
            import_dataset(tmp_path / "source", tmp_path / target)
    assert contents(tmp_path) == before


KILLED_AT_A_CALL = """
import os, sys
from pathlib import Path
from seamask_training.importing.run import import_dataset

def count(event, _, left=[int(sys.argv[2])]):
    left[0] -= event == sys.argv[1]
    if not left[0]:
        left[0] = -1
        os.kill(os.getpid(), 9)

sys.addaudithook(count)
import_dataset(Path("source"), Path("out"))
"""


@pytest.mark.parametrize(("event", "call"), [("shutil.copyfile", 1), ("os.rename", 5)], ids=["copying", "moving"])
def test_a_killed_import_leaves_no_dataset_and_can_be_repeated(event, call, tmp_path):
    write_folder(tmp_path / "source", OUTLINED["COCO"])
    done = subprocess.run([sys.executable, "-c", KILLED_AT_A_CALL, event, str(call)], cwd=tmp_path)
    assert done.returncode == -signal.SIGKILL
    assert (tmp_path / "out" / "train").exists() == (event == "os.rename")
    with pytest.raises(DatasetError, match="not a dataset"):
        read_splits(tmp_path / "out")
    imported(tmp_path, {})
    assert entries(tmp_path / "out") == [REPORT_FILE, "train", "train.json"]


@pytest.mark.parametrize("form", ["COCO", "LabelMe with the photo inside"])
def test_a_full_disk_leaves_nothing_and_the_import_can_be_repeated(form, tmp_path):
    source = write_folder(tmp_path / "source", OUTLINED[form])

    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    assert "too large" in seamask(
        "dataset", "import", source, "--out", tmp_path / "out", status=1, preexec_fn=fill_the_disk
    )
    assert entries(tmp_path) == ["source"]
    only_object(imported(tmp_path, {})[0])


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=6),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=2), inner, max_size=2),
    max_leaves=6,
)
FORMS = st.sampled_from([*OUTLINED.values(), *BOXED.values()])


def damaged(data, content):
    """With one value of its JSON replaced, or some of its bytes."""
    if isinstance(content, bytes | str):
        whole = as_bytes(content)
        start = data.draw(st.integers(0, len(whole)))
        return whole[:start] + data.draw(st.binary(max_size=4)) + whole[start + data.draw(st.integers(0, 4)) :]
    content = parent = json.loads(as_bytes(content))
    while True:
        key = data.draw(st.sampled_from(list(parent) if isinstance(parent, dict) else range(len(parent))))
        if not (parent[key] and isinstance(parent[key], dict | list) and data.draw(st.integers(0, 5))):
            parent[key] = data.draw(JSON)
            return content
        parent = parent[key]


def assert_refused_or_whole(write):
    with tempfile.TemporaryDirectory() as folder:
        with suppress(SeamaskError):
            import_dataset(write(Path(folder, "source.zip")), Path(folder, "out"))
        if Path(folder, "out").exists():
            check_photos([photo for split in read_splits(Path(folder, "out")).values() for photo in split.photos])


@settings(max_examples=int(os.environ.get("FUZZ", 300)))
@given(FORMS, st.data())
def test_damaged_labels_raise_only_our_errors(files, data):
    name = data.draw(st.sampled_from([name for name in files if not name.lower().endswith(".jpg")]))
    assert_refused_or_whole(lambda path: write_folder(path, files | {name: damaged(data, files[name])}))


@settings(max_examples=int(os.environ.get("FUZZ", 300)) // 5)
@given(st.integers(1, 250), st.integers(0, 255))
def test_a_damaged_zip_raises_only_our_errors(place, value):
    def write(path):
        content = bytearray(write_zip(path, OUTLINED["YOLO"]).read_bytes())
        content[-place] = value
        path.write_bytes(content)
        return path

    assert_refused_or_whole(write)
