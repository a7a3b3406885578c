"""One labelled photo, saved as each tool saves it."""

import base64
import json
import zipfile

import numpy as np
from helpers import encoded
from PIL import Image, ImageDraw

from seamask import rle

HEIGHT, WIDTH = 240, 320
HULL = [(40, 130), (150, 120), (160, 50), (210, 50), (220, 115), (300, 105), (270, 200), (70, 205)]
FLAT = [value for point in HULL for value in point]
BOX = [40, 50, 260, 155]


def drawn(method="polygon", points=HULL):
    """By Pillow, at four times the size, so that it owes nothing to the code under test."""
    picture = Image.new("L", (4 * WIDTH, 4 * HEIGHT))
    getattr(ImageDraw.Draw(picture), method)([(4 * x, 4 * y) for x, y in points], 255)
    return np.asarray(picture.reduce(4)) > 127


MASK = drawn()
PHOTO = encoded(Image.fromarray(MASK).convert("RGB"))
RUNS = np.diff(np.flatnonzero(np.diff(MASK.T.ravel(), prepend=False)), prepend=0, append=MASK.size).tolist()
YOLO_POLYGON = "1 " + " ".join(f"{x / WIDTH:.6f} {y / HEIGHT:.6f}" for x, y in HULL) + "\n"
YOLO_BOX = f"1 {170 / WIDTH} {127.5 / HEIGHT} {260 / WIDTH} {155 / HEIGHT}\n"


def png(mask):
    return encoded(Image.fromarray(mask.astype(np.uint8)), "PNG")


def coco(file_name="a.jpg", image=None, name="ship", **annotation):
    return {
        "images": [{"id": 0, "file_name": file_name, "height": HEIGHT, "width": WIDTH} | (image or {})],
        "categories": [{"id": 0, "name": "fleet", "supercategory": "none"}, {"id": 7, "name": name}],
        "annotations": [{"id": 1, "image_id": 0, "category_id": 7, "segmentation": [FLAT], "bbox": BOX} | annotation],
    }


def shape(points=HULL, kind="polygon", label="ship", group=None, **more):
    return {"label": label, "points": points, "group_id": group, "shape_type": kind, "flags": {}, "mask": None} | more


def labelme(*shapes, path="a.jpg", **more):
    sides = {"imageHeight": HEIGHT, "imageWidth": WIDTH}
    return {"version": "5.5.0", "flags": {}, "shapes": shapes, "imagePath": path, "imageData": None} | sides | more


def labelme_xml(body):
    return (
        f"<annotation><filename>a.jpg</filename><imagesize><nrows>{HEIGHT}</nrows><ncols>{WIDTH}</ncols></imagesize>"
        f"<object><name>ship</name><deleted>0</deleted><id>0</id><parts><hasparts/><ispartof/></parts>{body}</object>"
        "</annotation>"
    )


def beside(labels):
    return {"a.jpg": PHOTO, "a.json": labels}


def yolo(lines, **more):
    return {"images/a.jpg": PHOTO, "labels/a.txt": lines, "data.yaml": "names: [buoy, ship]"} | more


XML_POLYGON = "<polygon>" + "".join(f"<pt><x>{x}.00</x><y>{y}.00</y></pt>" for x, y in HULL) + "</polygon>"
HALVES = [*HULL[:3], (160, 203), HULL[-1]], [*HULL[2:-1], (160, 203)]
CVAT = {"attributes": {"occluded": False}}

OUTLINED = {
    "COCO": beside(coco()),
    "COCO in two parts": beside(coco(segmentation=[np.ravel(half).tolist() for half in HALVES])),
    "COCO with a flat polygon and text for ids": beside(coco(segmentation=FLAT, image_id="0", iscrowd=None)),
    "COCO, compressed RLE": beside(coco(segmentation=rle.encode(MASK))),
    "COCO of a photo since halved": beside(
        coco(image={"height": 2 * HEIGHT, "width": 2 * WIDTH}, segmentation=[[2 * value for value in FLAT]])
    ),
    "CVAT's COCO, painted": {
        "images/default/a.jpg": PHOTO,
        "annotations/instances_default.json": coco(
            segmentation={"size": [HEIGHT, WIDTH], "counts": RUNS}, iscrowd=1, **CVAT
        ),
    },
    "Roboflow's COCO": {
        "train/a_jpg.rf.0f.jpg": PHOTO,
        "train/_annotations.coco.json": coco("a_jpg.rf.0f.jpg"),
        "README.roboflow.txt": "1 image",
    },
    "Label Studio's COCO": {
        "images/cb0618f6-a.jpg": PHOTO,
        "result.json": coco("..\\..\\label-studio\\media\\upload\\4\\cb0618f6-a.jpg", {"height": None, "width": None}),
    },
    "Label Studio's COCO, of local files": {
        "my a.jpg": PHOTO,
        "result.json": coco("/data/local-files/?d=site/my%20a.jpg"),
    },
    "LabelMe": beside(labelme(shape())),
    "LabelMe, grouped": beside(labelme(*(shape(half, group=0) for half in HALVES))),
    "LabelMe, grouped with its box": beside(
        labelme(shape(group=1), shape([(40, 50), (300, 205)], "rectangle", group=1))
    ),
    "LabelMe, painted": beside(
        labelme(shape([(40, 50), (299, 204)], "mask", mask=base64.b64encode(png(MASK[50:205, 40:300])).decode()))
    ),
    "LabelMe with the photo inside": {"a.json": labelme(shape(), imageData=base64.b64encode(PHOTO).decode())},
    "LabelMe on Windows": {
        "img/A.1.JPG": PHOTO,
        "ann/x.json": "\ufeff" + json.dumps(labelme(shape(), path="..\\img\\a.1.jpg"), indent=2).replace("\n", "\r\n"),
    },
    "LabelMe, renamed since": beside(labelme(shape(), path="IMG_0748.jpg")),
    "CVAT's LabelMe": {"default/a.jpg": PHOTO, "default/a.xml": labelme_xml(XML_POLYGON)},
    "CVAT's LabelMe, painted": {
        "default/a.jpg": PHOTO,
        "default/a.xml": labelme_xml("<segm><mask>a_mask_0.png</mask></segm>"),
        "default/Masks/a_mask_0.png": png(MASK * 255),
    },
    "YOLO": yolo(YOLO_POLYGON),
    "YOLO with a score": yolo(YOLO_POLYGON.replace("\n", " 0.93")),
    "YOLO with decimal commas": yolo(YOLO_POLYGON.replace(".", ",")),
    "YOLO on Windows": {
        "a.b.JPG": PHOTO,
        "a.b.txt": "\ufeff" + YOLO_POLYGON.replace("\n", " \r\n\r\n"),
        "classes.txt": "\ufeffbuoy\r\r\nship\r\r\n",
    },
    "YOLO from a Mac": {
        "images/cafe\u0301.jpg": PHOTO,
        "labels/caf\u00e9.txt": YOLO_POLYGON,
        "data.yaml": "names: [buoy, ship]",
        "images/._cafe\u0301.jpg": b"\0\5\26\7",
        "__MACOSX/labels/._caf\u00e9.txt": b"\0\5\26\7",
        ".DS_Store": b"\0",
    },
    "Roboflow's YOLO": {
        "train/images/a_jpg.rf.0f.jpg": PHOTO,
        "train/labels/a_jpg.rf.0f.txt": YOLO_POLYGON,
        "data.yaml": "train: ../train/images\nval: ../valid/images\nnc: 2\nnames: ['buoy', 'ship']",
    },
    "CVAT's YOLO": {
        "images/train/a.jpg": PHOTO,
        "labels/train/a.txt": YOLO_POLYGON,
        "train.txt": "data/images/train/a.jpg\n",
        "data.yaml": "names:\n  0: buoy\n  1: ship\npath: .\ntrain: train.txt",
    },
    "Label Studio's YOLO": {
        "images/my a.jpg": PHOTO,
        "labels/cb0618f6__my%20a.txt": YOLO_POLYGON,
        "classes.txt": "buoy\nship\n",
        "notes.json": {"categories": [{"id": 0, "name": "buoy"}, {"id": 1, "name": "ship"}]},
    },
}

BOXED = {
    "COCO": beside(coco(segmentation=[])),
    "COCO, dragged backwards": beside(coco(segmentation=None, bbox=[300, 205, -260, -155])),
    "CVAT's COCO, turned": beside(
        coco(segmentation=[], bbox=[92.5, -2.5, 155, 260], attributes={"occluded": False, "rotation": 90})
    ),
    "LabelMe": beside(labelme(shape([(300, 50), (40, 205)], "rectangle"))),
    "LabelMe with four corners": beside(labelme(shape([(40, 50), (300, 50), (300, 205), (40, 205)], "rectangle"))),
    "YOLO": yolo(YOLO_BOX),
    "CVAT's YOLO 1.1, with the photos added": {
        "photos/a.jpg": PHOTO,
        "obj_train_data/a.txt": YOLO_BOX,
        "obj.names": "buoy\nship\n",
        "obj.data": "classes = 2\n",
        "train.txt": "data/obj_train_data/a.jpg\n",
    },
}


def as_bytes(content):
    if isinstance(content, bytes):
        return content
    return (content if isinstance(content, str) else json.dumps(content)).encode()


def write_folder(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(as_bytes(content))
    return folder


def write_zip(path, files):
    """Inside one folder, as a file manager packs it."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name if name.startswith("__MACOSX") else f"my test/{name}", as_bytes(content))
    return path
