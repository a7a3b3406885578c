"""The frames that a load test sends."""

import io
from itertools import islice
from pathlib import Path

from PIL import Image

from seamask import images
from seamask.errors import BadImageError, SeamaskError
from seamask.extras import needs_extra
from seamask_serving.demo import data_folder
from seamask_serving.seascape import draw_seascape

FULL_HD = (1920, 1080)
MOST_FRAMES = 140


def default_frames() -> tuple[list[bytes], str]:
    """1080p JPEGs, all different, and a description: shore frames and ship photos by turns, or else drawn scenes."""
    shore = [path.read_bytes() for path in images.find_images(data_folder() / "shore-cameras")]
    shore = [data for data in shore if Image.open(io.BytesIO(data)).size == FULL_HD]
    ships = images.find_images(data_folder() / "ships" / "val")
    if not shore or not ships:
        scene = draw_seascape(algae=True)
        views = [scene.resize(FULL_HD, box=(16 * step, 9 * step, *FULL_HD)) for step in range(14)]
        return [images.to_bytes(view) for view in views], f"{len(views)} drawn 1080p frames, as there is no data folder"
    frames = [
        frame
        for one, other in zip(shore, ships, strict=False)
        for frame in (one, images.to_bytes(images.load(other).resize(FULL_HD, Image.Resampling.BICUBIC)))
    ]
    return frames, f"{len(frames)} 1080p JPEGs, half of them shore frames and half ship photos"


def read_frames(source: Path) -> tuple[list[bytes], str]:
    """From a photo, a folder of them or the start of a video. Photos are sent as they are."""
    if images.is_photos(source):
        paths = images.photos_at(source)
        frames = [_checked(path) for path in paths[:: len(paths) // MOST_FRAMES + 1]]
    else:
        with needs_extra("watch"):
            import av
        try:
            with source.open("rb") as file, av.open(file, "r") as video:
                frames = [images.to_bytes(frame.to_image()) for frame in islice(video.decode(video=0), MOST_FRAMES)]
        except (av.FFmpegError, IndexError) as error:
            raise SeamaskError(f"{source} is not a photo, a folder of them or a video") from error
    if not frames:
        raise SeamaskError(f"there is no frame in {source}")
    return frames, f"{len(frames)} frame(s) of {source.name}"


def _checked(path: Path) -> bytes:
    try:
        images.load(data := images.encode(path))
    except BadImageError as error:
        raise BadImageError(f"{path}: {error}") from error
    return data
