"""Drawn vessels of the kinds that portraits of large ships lack, and drawn things that are no vessel.

Both come from one renderer, so that a drawn look is no clue to either.
"""

import math
import multiprocessing

import numpy as np
from numpy.random import Generator

from seamask_training.scenes.pasting import Patch
from seamask_training.scenes.solids import Band, Points, Solid

STOCK, STOCK_WIDTH = {True: 5000, False: 2500}, 112  # small vessels, and other things, are drawn once and used again
WHITE, DARK, WOOD, GREY = (235, 235, 230), (28, 32, 40), (125, 90, 60), (130, 135, 138)
PAINTS = ((25, 45, 95), (40, 95, 165), (165, 40, 35), (30, 85, 60), (215, 105, 35), (220, 190, 60), (105, 45, 38))


_stock: dict[tuple[bool, int], Patch] = {}


def preload(processes: int) -> None:
    keys = [(is_vessel, seed) for is_vessel, count in STOCK.items() for seed in range(count)]
    with multiprocessing.get_context("fork").Pool(processes) as pool:
        _stock.update(zip(keys, pool.starmap(_draw, keys), strict=True))


def drawn(is_vessel: bool, width: float, rng: Generator) -> Patch:
    """A vessel has class 0."""
    key = is_vessel, int(rng.integers(STOCK[is_vessel]))
    if width > 1.2 * STOCK_WIDTH:
        patch = _draw(*key, round(width))
    else:
        patch = _stock.get(key) or _stock.setdefault(key, _draw(*key))
    scale = width / max(patch.size[1], patch.size[0] / 3)
    return patch.resized((round(patch.size[0] * scale * rng.uniform(0.85, 1.15)), round(patch.size[1] * scale)))


def _draw(is_vessel: bool, seed: int, width: int = STOCK_WIDTH) -> Patch:
    rng, solid = np.random.default_rng([is_vessel, seed, width]), Solid()
    kinds = (
        (_yacht, _yacht, _yacht, _motorboat, _motorboat, _workboat, _workboat, _open_boat, _open_boat, _freighter)
        if is_vessel
        else (_house, _house, _house, _car, _car, _post, _post, _tower, _tower, _people, _people, _crane, _shelter)
    )
    kinds[rng.integers(len(kinds))](solid, rng)
    yaw = rng.normal(0, 0.65) + math.pi * rng.integers(2)
    pitch = rng.uniform(0.3, 0.9) if rng.random() < 0.15 else rng.uniform(0.02, 0.3)
    return solid.render(width, yaw, pitch, 0 if is_vessel else None, rng)


def _paint(rng: Generator, white: float = 0.3) -> Points:
    others = (*PAINTS, DARK, DARK, WOOD, GREY)
    colour = WHITE if rng.random() < white else others[rng.integers(len(others))]
    return np.asarray(np.array(colour) * rng.uniform(0.75, 1.08) + rng.normal(0, 5, 3))


def _hull(solid: Solid, rng: Generator, beam: float, height: float, white: float, blunt: float = 0.0) -> None:
    """One unit long, with its bow at +x and its deck at about `height`."""
    along = np.array([-0.5, -0.3, 0.0, 0.22, 0.39, 0.5])
    half = np.array([rng.uniform(0.4, 0.9), 0.96, 1, 0.85, 0.48, 0]) ** (1 - blunt) * beam / 2
    sheer = height * (1 + rng.uniform(0.1, 0.9) * np.array([0.1, 0, 0, 0.3, 0.7, 1]))
    port = np.column_stack([along, half, sheer])
    top = np.concatenate([port, port[-2::-1] * (1, -1, 1)])
    base = top * (1 - rng.uniform(0.04, 0.18) * (1 - blunt), 0.85, 0) - (0.02 * (1 - blunt), 0, 0)
    bands = [Band(0, rng.uniform(0.1, 0.3), _paint(rng, 0) * 0.6), Band(rng.uniform(0.7, 0.92), 1, _paint(rng))]
    if rng.random() < 0.3:
        bands.append(Band(0.45, 0.65, DARK, rng.uniform(6, 16)))
    solid.prism(base, top, _paint(rng, white), _paint(rng, white) * rng.uniform(0.5, 1), bands, layer=0)


def _decks(solid: Solid, rng: Generator, foot: Points, size: Points, count: int, rake: float) -> Points:
    """Cabins, each smaller than the one below. Returns the middle of the top one's roof."""
    colour = _paint(rng, 0.85)
    for layer in range(1, count + 1):
        windows = Band(rng.uniform(0.35, 0.55), 0.82, np.multiply(DARK, rng.uniform(0.6, 2.5)), rng.choice([0, 14, 25]))
        roof = _paint(rng, 0.7)
        solid.box(foot, size, colour, roof, [windows], (1 - rake, 0.88), layer)
        foot = foot + np.array([rng.normal(0, 0.08) * size[0], 0, size[2]])
        size = size * (rng.uniform(0.5, 0.85), 0.85, 1)
    return foot


def _mast(solid: Solid, rng: Generator, foot: Points, height: float, stays: float) -> None:
    colour, top = _paint(rng, 0.6), foot + np.array([0, 0, height])
    solid.sheet([foot, top], colour, rng.uniform(0.008, 0.018))
    for share in rng.uniform(0.4, 0.9, rng.integers(3)):
        solid.sheet(foot + np.array([[-0.04, -0.06, share * height], [0.04, 0.06, share * height]]), colour, 0.004)
    for end in (-stays, stays):
        if rng.random() < 0.4:
            solid.sheet([top, (np.clip(foot[0] + end, -0.5, 0.5), 0, foot[2])], GREY, 0.002)


def _gear(solid: Solid, rng: Generator, beam: float, deck: float, count: int, height: float) -> None:
    """Crew, winches, fenders and crates."""
    for _ in range(count):
        foot = rng.uniform(-0.43, 0.3), rng.uniform(-0.3, 0.3) * beam, deck
        solid.box(foot, (*rng.uniform(0.02, 0.07, 2), height * rng.uniform(0.3, 1)), _paint(rng, 0.2), taper=(0.7, 0.7))


def _yacht(solid: Solid, rng: Generator) -> None:
    deck, mast = rng.uniform(0.07, 0.12), rng.uniform(0.85, 1.4)
    _hull(solid, rng, 0.3, deck, 0.7)
    _decks(solid, rng, np.array([0, 0, deck]), np.array([rng.uniform(0.3, 0.5), 0.2, rng.uniform(0.04, 0.08)]), 1, 0.3)
    _gear(solid, rng, 0.3, deck, rng.integers(5), 0.12)
    under_sail, cloth = rng.random() < 0.5, _paint(rng, 0.85)
    for x, height in [(0.1, mast), (-0.3, 0.65 * mast)][: 1 + (rng.random() < 0.2)]:
        _mast(solid, rng, np.array([x, 0, deck]), height, 0.6)
        tack, head = np.array([x, 0, deck + 0.12]), np.array([x, 0, deck + height])
        clew = tack + np.array([-0.36 * height, rng.normal(0, 0.1), 0])
        solid.sheet([tack, clew], _paint(rng, 0.3), rng.uniform(0.015, 0.04))
        if under_sail:
            solid.sheet([tack, head, (head + clew) / 2 - (rng.uniform(0, 0.12), 0, 0), clew], cloth, layer=8)
    if under_sail and rng.random() < 0.8:
        solid.sheet(
            [(0.5, 0, deck + 0.04), (0.12, 0, 0.9 * mast), (0.1, rng.normal(0, 0.12), deck + 0.1)], cloth * 0.92
        )


def _motorboat(solid: Solid, rng: Generator) -> None:
    deck, length = rng.uniform(0.07, 0.15), rng.uniform(0.25, 0.7)
    _hull(solid, rng, 0.3, deck, 0.75)
    size = np.array([length, 0.24, deck * rng.uniform(0.6, 1.3)])
    roof = _decks(
        solid, rng, np.array([rng.uniform(-0.1, 0.05), 0, deck]), size, rng.integers(1, 3), rng.uniform(0, 0.4)
    )
    _gear(solid, rng, 0.3, deck, rng.integers(5), 0.12)
    solid.sheet([(0.1, 0.12, 1.6 * deck), (0.5, 0, 2.1 * deck), (0.1, -0.12, 1.6 * deck)], GREY, 0.003)
    if rng.random() < 0.5:
        _mast(solid, rng, roof, rng.uniform(0.05, 0.2), 0)


def _workboat(solid: Solid, rng: Generator) -> None:
    deck = rng.uniform(0.06, 0.14)
    _hull(solid, rng, 0.32, deck, 0.2, rng.uniform(0, 0.5))
    size = np.array([rng.uniform(0.2, 0.42), 0.22, rng.uniform(0.08, 0.15)])
    roof = _decks(solid, rng, np.array([rng.uniform(-0.25, 0.18), 0, deck]), size, rng.integers(1, 4), 0.08)
    _mast(solid, rng, roof, rng.uniform(0.1, 0.35), 0.4)
    _gear(solid, rng, 0.32, deck, rng.integers(4, 14), 0.14)
    for x in rng.uniform(-0.4, 0.35, rng.integers(4)):  # derricks
        solid.sheet([(x, 0, deck), (x + rng.normal(0, 0.12), 0, rng.uniform(0.25, 0.5))], _paint(rng), 0.012)


def _open_boat(solid: Solid, rng: Generator) -> None:
    beam = rng.uniform(0.15, 0.4)
    deck = beam * rng.uniform(0.25, 0.45)
    _hull(solid, rng, beam, deck, 0.35)
    solid.box((-0.08, 0, deck), (0.7, beam * 0.65, 0.001), _paint(rng, 0.1) * 0.5, layer=0)
    for x in rng.uniform(-0.35, 0.2, rng.integers(4)):
        solid.box((x, 0, deck), (0.05, beam * 0.85, 0.004), _paint(rng, 0.4))
    _gear(solid, rng, beam, deck, rng.integers(7), beam * 0.6)
    if rng.random() < 0.25:
        solid.box((-0.1, 0, deck + beam * 0.6), (rng.uniform(0.3, 0.6), beam * 0.8, 0.02), _paint(rng), layer=3)


def _freighter(solid: Solid, rng: Generator) -> None:
    beam, deck = rng.uniform(0.11, 0.18), rng.uniform(0.015, 0.055)
    _hull(solid, rng, beam, deck, 0.05, 0.7)
    size = np.array([rng.uniform(0.07, 0.13), beam * 0.85, 0.025])
    _mast(solid, rng, _decks(solid, rng, np.array([-0.39, 0, deck]), size, rng.integers(1, 5), 0), 0.04, 0)
    hatch, stacked = _paint(rng, 0.1), rng.random() < 0.3
    for x in np.arange(-0.25, 0.34, 0.095):
        height = rng.uniform(0.01, 0.06) if stacked else 0.008
        solid.box((x, 0, deck), (0.085, beam * rng.uniform(0.5, 0.85), height), _paint(rng) if stacked else hatch)


def _house(solid: Solid, rng: Generator) -> None:
    depth, storeys, roof = rng.uniform(0.3, 0.8), rng.integers(1, 5), _paint(rng, 0.05) * 0.7
    height = storeys * rng.uniform(0.12, 0.3)
    windows = [Band((each + 0.35) / storeys, (each + 0.75) / storeys, DARK, 6) for each in range(storeys)]
    solid.box((0, 0, 0), (1, depth, height), _paint(rng, 0.55), roof, windows)
    if rng.random() < 0.75:
        size = 1.06, 1.1 * depth, rng.uniform(0.1, 0.4)
        solid.box((0, 0, height), size, roof, taper=(rng.uniform(0.6, 1), 0.02), layer=2)


def _car(solid: Solid, rng: Generator) -> None:
    colour, length = _paint(rng, 0.4), rng.uniform(0.5, 0.9)
    for x in (-0.3, 0.3):
        solid.box((x, 0, 0), (0.13, 0.42, 0.1), DARK, layer=0)
    solid.box((0, 0, 0.06), (1, 0.4, 0.14), colour, taper=(0.95, 0.95))
    size = length, 0.38, rng.uniform(0.11, 0.25)
    solid.box((length / 3 - 0.3, 0, 0.2), size, colour, bands=[Band(0.15, 0.85, DARK, 4)], taper=(0.75, 0.85), layer=2)


def _post(solid: Solid, rng: Generator) -> None:
    """Mooring piles, at times with a jetty on them."""
    colour, count = _paint(rng, 0.2) * rng.uniform(0.4, 1), rng.integers(1, 9)
    thickness, height = rng.uniform(0.02, 0.06), rng.uniform(0.15, 0.6)
    for x in np.arange(count) / 8:
        solid.box((x, 0, 0), (thickness, thickness, height), colour, bands=[Band(0.85, 1, _paint(rng, 0.6))])
    if rng.random() < 0.5:
        solid.box(((count - 1) / 16, 0, height * rng.uniform(0.2, 0.9)), (count / 8, 0.12, 0.05), _paint(rng), layer=2)


def _tower(solid: Solid, rng: Generator) -> None:
    """A buoy, a beacon, a dolphin or a lighthouse: drums and galleries, one upon another."""
    colour, level = _paint(rng, 0.4), 0.0
    for layer in range(rng.integers(2, 6)):
        gallery = rng.random() < 0.4
        side, height = rng.uniform((0.8, 0.08), (1.3, 0.5)) if gallery else rng.uniform((0.25, 0.3), (0.8, 1.6))
        band = Band(0.4, 0.7, _paint(rng), rng.choice([0, 0, 5]))
        taper = rng.uniform(0.3, 1) ** 0.5
        solid.box((0, 0, level), (side, side, height), colour, bands=[band], taper=(taper, taper), layer=layer)
        level += height
    if rng.random() < 0.5:
        solid.sheet([(0, 0, level), (0, 0, level + rng.uniform(0.2, 1))], colour, 0.05)


def _people(solid: Solid, rng: Generator) -> None:
    for x, y in rng.uniform(-1, 1, (rng.integers(1, 5), 2)):
        solid.box((x, y, 0), (0.35, 0.25, 1.45), _paint(rng), bands=[Band(0, 0.55, _paint(rng, 0.1))], taper=(1.3, 1))
        solid.box((x, y, 1.45), (0.2, 0.2, 0.25), np.array([205, 155, 125]) * rng.uniform(0.4, 1), DARK, layer=2)


def _crane(solid: Solid, rng: Generator) -> None:
    colour, height = _paint(rng), rng.uniform(0.4, 1.2)
    for x in (-0.2, rng.uniform(-0.2, 0.3)):
        solid.sheet([(x, 0, 0), (x * rng.uniform(0.3, 1), 0, height)], colour, 0.04)
    solid.sheet([(-0.4, 0, height), (0.6, 0, height * rng.uniform(1, 1.5))], colour, 0.04)


def _shelter(solid: Solid, rng: Generator) -> None:
    """A tent, a parasol or a kiosk."""
    height, taper = rng.uniform(0, 0.7), rng.uniform(0.05, 0.8)
    solid.box((0, 0, 0), (*[rng.choice([0.05, 0.8])] * 2, height), _paint(rng, 0.5))
    solid.box((0, 0, height), (1, 1, rng.uniform(0.1, 0.5)), _paint(rng, 0.4), taper=(taper, taper), layer=2)
