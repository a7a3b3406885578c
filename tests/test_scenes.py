from dataclasses import replace

import numpy as np
import pytest
import torch

from seamask_training.data.dataset import Photo, read_split
from seamask_training.scenes import craft, pasting
from seamask_training.scenes.batches import Batches
from seamask_training.scenes.composer import Augmentation, Composer
from seamask_training.scenes.scene import Scene
from seamask_training.scenes.scenery import Scenery
from seamask_training.scenes.waterfront import waterfront

SIZE = (128, 192)


def batches(shapes, seed):
    split = read_split(shapes, "train")
    augmentation = Augmentation(fill=0.5, stretch=(0.9, 2), mosaic=0.4, paste=0.5, paste_widths=(20, 50))
    return Batches(Composer(split.photos, split.photos[-1:], split.classes, SIZE, augmentation), [(24, SIZE)], seed)


def test_labels_follow_their_objects_through_every_augmentation(shapes):
    batch = batches(shapes, 0)[0, 0]
    reds = torch.nn.functional.avg_pool2d(batch.pixels[..., 0].float(), 4)
    assert max(batch.counts) > 4
    for red, each in zip(reds, batch.labels(), strict=True):
        covered = each.masks.sum(0)
        assert (red[covered == 0] > 150).float().mean() < 0.02  # a pasted rim may bring a bit of a neighbour
        assert (red[covered > 0.99] > 90).all()


def test_a_batch_depends_only_on_its_seed_step_and_device(shapes):
    pixels = batches(shapes, 1)[5, 0].pixels
    assert torch.equal(pixels, batches(shapes, 1)[5, 0].pixels)
    assert not torch.equal(pixels, batches(shapes, 2)[5, 0].pixels)
    assert not torch.equal(pixels, batches(shapes, 1)[5, 1].pixels)


@pytest.mark.parametrize(("corner", "shown"), [((-10, -5), 10 * 35), ((118, 172), 10 * 20), ((200, 0), 0)])
def test_a_patch_may_reach_past_the_edge(corner, shown):
    solid, scene = np.full((20, 40), 255, np.uint8), Scene.blank(SIZE)
    patch = pasting.Patch(np.zeros((20, 40, 3), np.uint8), solid, solid, 3, (114,) * 3)
    pasting.paste(scene, patch, *corner, np.random.default_rng(0))
    assert (scene.owners.sum(), scene.classes) == (shown, [3] * bool(shown))
    assert ((scene.pixels[..., 0] < 114) == (scene.owners == 1)).all()


def plain(size, colour):
    return Scene(np.full((*size, 3), colour, np.uint8), np.zeros(size, np.uint16), [])


def test_scenery_shows_neither_an_object_nor_what_lies_beside_it():
    photo = plain((400, 400), 0)
    photo.pixels[150:300], photo.owners[150:300, :200], photo.classes = (255, 0, 0), 1, [0]
    scenery = Scenery(lambda: photo, lambda: plain((300, 500), 0), np.random.default_rng(0))
    for fill in (scenery.sky, scenery.water, scenery.land, scenery.bank) * 20:
        pixels = fill((60, 200))
        assert pixels.shape == (60, 200, 3)
        assert (pixels[..., 0] == pixels[..., 1]).all()


@pytest.mark.parametrize("size", [(32, 32), (96, 320), (320, 128)])
def test_a_waterfront_labels_only_what_its_quays_banks_and_decoys_leave_in_sight(size):
    def block(width, colour, class_id):
        solid = np.full((max(2, int(width / 3)), int(width)), 255, np.uint8)
        return pasting.Patch(plain(solid.shape, colour).pixels, solid, solid, class_id, (0,) * 3)

    rng, labelled = np.random.default_rng(0), 0
    scenery = Scenery(lambda: plain((5, 7), 0), lambda: plain((1, 1), 0), rng)
    for _ in range(40):
        scene = waterfront(size, scenery, lambda w: block(w, (255, 0, 0), 0), lambda w: block(w, 0, None), rng)
        red, green, _ = scene.pixels[scene.owners > 0].T
        assert (red > green).all()
        labelled += len(red)
    assert labelled > size[0] * size[1]


def test_a_drawn_vessel_is_labelled_where_it_shows_and_a_decoy_is_not_labelled():
    rng = np.random.default_rng(0)
    for _ in range(30):
        vessel = craft.drawn(True, 100, rng)
        assert vessel.class_id == 0
        assert (vessel.mask[vessel.opacity > 200] > 100).mean() > 0.9
        assert craft.drawn(False, 40, rng).class_id is None


@pytest.mark.parametrize(("name", "is_drawn"), [("Boat", True), ("buoy", False)])
def test_craft_are_drawn_only_for_a_dataset_of_vessels(shapes, name, is_drawn):
    empty = [replace(photo, outlines=[]) for photo in read_split(shapes, "train").photos]
    composer = Composer(empty, [Photo(empty[-1].path)], [name], SIZE, Augmentation(waterfronts=1, drawn=1))
    rng = np.random.default_rng(0)
    assert any([composer.compose(SIZE, rng).visible_objects() for _ in range(20)]) == is_drawn  # noqa: C419
