"""A drawn scene with two container ships, for a demo or a check that has no photo."""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

WIDTH, HEIGHT, HORIZON = 1920, 1080, 520
CARGO_COLOURS = ("#a8402f", "#27548c", "#c9c6bb", "#b9722b", "#35705a", "#6d2f2b", "#8b949b")


def draw_seascape(ships: bool = True, algae: bool = False) -> Image.Image:
    rng = np.random.default_rng(0)
    rows = (0, HORIZON, HORIZON + 3, HEIGHT)
    colours = np.array([(104, 150, 205), (208, 220, 230), (98, 126, 148), (36, 70, 96)])
    shade = np.stack([np.interp(np.arange(HEIGHT), rows, channel) for channel in colours.T], axis=1)[:, None]

    def noise(across: int, down: int) -> np.typing.NDArray[np.float32]:
        field = Image.fromarray(rng.standard_normal((down, across), np.float32))
        return np.asarray(field.resize((WIDTH, HEIGHT), Image.Resampling.BICUBIC))

    nearness = (np.arange(HEIGHT)[:, None] - HORIZON) / (HEIGHT - HORIZON)
    waves = 5 * noise(160, 540) + 9 * nearness * noise(60, 170)
    clouds = 5 * noise(6, 12) + 2 * noise(24, 50)
    pixels = shade + np.where(nearness > 0, waves, clouds)[..., None]
    if algae:
        away = np.hypot((np.arange(WIDTH) - 1250) / 520, (np.arange(HEIGHT)[:, None] - 910) / 105)
        raft = (away + 0.12 * noise(24, 40) + 0.06 * noise(130, 220) < 1)[..., None]
        fronds = np.exp(0.3 * noise(520, 420) + 0.12 * noise(70, 110))[..., None]
        pixels = np.where(raft, fronds * (150, 104, 38), pixels)
    picture = Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
    if ships:
        _draw_ship(ImageDraw.Draw(picture), 1380, 560, 380, "#7d2a24", rng)
        _draw_ship(ImageDraw.Draw(picture), 200, 720, 1020, "#1c2636", rng)
    return picture.filter(ImageFilter.GaussianBlur(0.9))


def _draw_ship(
    pen: ImageDraw.ImageDraw, stern: int, waterline: int, length: int, hull: str, rng: np.random.Generator
) -> None:
    def shape(colour: str, *points: tuple[float, float]) -> None:
        """Points are in hundredths of the length, forward of the stern and above the water."""
        pen.polygon([(stern + x * length / 100, waterline - y * length / 100) for x, y in points], colour)

    def block(colour: str, x: float, y: float, width: float, height: float) -> None:
        shape(colour, (x, y), (x + width, y), (x + width, y + height), (x, y + height))

    block("#2a3f52", 2, -1.2, 92, 1.2)  # its shadow
    for bay in range(9):
        for tier in range(rng.integers(3, 5)):
            block(rng.choice(CARGO_COLOURS), 24 + bay * 7.2, 7 + tier * 2.1, 6.8, 1.95)
    block("#2b2f36", 5, 7, 4, 12)  # the funnel
    block("#e9e8e2", 10, 7, 11, 13)  # the accommodation and the bridge
    block("#f4f3ee", 9, 20, 13, 2)
    for deck in range(6):
        for window in range(6):
            block("#39434f", 10.9 + window * 1.65, 9 + deck * 2.3, 0.9, 0.7)
    for x, y, height in ((15, 22, 4.5), (94, 9, 6)):  # the masts
        block("#d8d8d2", x, y, 0.4, height)
    shape(hull, (0, 7), (88, 7), (90, 9), (100, 9.5), (95, 0), (3, 0), (0, 3))
    shape("#8e3a30", (1.5, 1.5), (95.8, 1.5), (95, 0), (3, 0))
    shape("#d5dfe4", (70, 0), (95, 0.9), (97.5, -0.3), (85, -0.6))  # the bow wave
