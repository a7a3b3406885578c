"""The cameras to watch, from the command line and from site files."""

import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, BeforeValidator, Field, InstanceOf, ValidationError, model_validator

from seamask.errors import SeamaskError
from seamask.watch.source import Source

OneOrMore = BeforeValidator(lambda value: value if isinstance(value, list) else [value])
Side = Annotated[int, Field(gt=0)]


class Camera(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    name: str = Field(min_length=1, max_length=200)
    source: InstanceOf[Source]
    models: Annotated[list[str], OneOrMore, Field(min_length=1)]
    fps: float = Field(5, ge=1 / 3600, le=240)
    threshold: float | None = Field(None, ge=0, le=1)
    water: list[tuple[float, float]] | None = Field(None, min_length=3)
    water_frame: tuple[Side, Side] | None = None  # the width and height that `water` was drawn on
    algae_levels: Annotated[list[Annotated[float, Field(gt=0, lt=1)]], OneOrMore] = [0.01]
    ship_levels: Annotated[list[Annotated[int, Field(ge=1)]], OneOrMore] = []
    hold_s: float = Field(10, ge=0, le=3600)
    webhook: str | None = Field(None, pattern=r"^https?://\S+$", repr=False)

    @model_validator(mode="after")
    def _water_is_in_the_frame(self) -> Self:
        if (corners := self.water_in((1, 1))) is not None:
            if not ((corners >= 0) & (corners <= 1)).all():
                raise ValueError(
                    "water must lie in the frame: give shares of it from 0 to 1, "
                    "or pixels together with water_frame = [width, height]"
                )
            if np.linalg.matrix_rank(corners - corners[0], tol=1e-3) < 2:
                raise ValueError("water covers no area")
        return self

    def water_in(self, size: tuple[int, int]) -> NDArray[np.float64] | None:
        """The polygon in the pixels of a frame of this height and width."""
        return None if self.water is None else np.divide(self.water, self.water_frame or 1) * size[::-1]


def read_cameras(sources: Sequence[str], options: Mapping[str, Any]) -> list[Camera]:
    """`options` go before a site file's top-level settings, and a camera's own go before both."""
    named: list[Camera] = []
    loose: list[Source] = []
    for number, text in enumerate(sources, start=1):
        source = Source.parse(text, Path(), f"camera {number}")
        if source.path and source.path.suffix.lower() == ".toml":
            named += _read_site(source.path, options)
        else:
            loose.append(source)
    cameras: dict[str, Camera] = {}
    for camera in named:
        if cameras.setdefault(camera.name, camera) is not camera:
            raise SeamaskError(f"two cameras are called {camera.name!r}")
    for source in loose:
        label = source.label[-190:]
        names = (f"{label} ({copy})" if copy > 1 else label for copy in range(1, len(cameras) + 2))
        name = next(name for name in names if name not in cameras)
        cameras[name] = _camera({**options, "name": name, "source": source}, name)
    return list(cameras.values())


def _read_site(path: Path, options: Mapping[str, Any]) -> list[Camera]:
    try:
        settings = tomllib.loads(path.read_text("utf-8-sig"))
    except UnicodeError:
        raise SeamaskError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise SeamaskError(f"{path} is not valid TOML: {error}. Put a Windows path in 'single quotes'") from None
    tables = settings.pop("camera", None)
    if not (tables and isinstance(tables, list) and all(isinstance(table, dict) for table in tables)):
        raise SeamaskError(f"{path} needs a [[camera]] table, with a name and a source, for each camera")
    cameras = []
    for number, table in enumerate(tables, start=1):
        place = f"camera {number} in {path}"
        if not isinstance(table.get("source"), str):
            raise SeamaskError(f'{place} needs source = "...": a URL, a video file or a folder')
        source = Source.parse(table["source"], path.parent, place)
        cameras.append(_camera({**settings, **options, **table, "source": source}, place))
    return cameras


def _camera(settings: Mapping[str, Any], place: str) -> Camera:
    try:
        return Camera.model_validate(settings)
    except ValidationError as error:
        faults = [_describe(fault) for fault in error.errors()]
        raise SeamaskError(f"{place}: {'; '.join(faults)}") from None  # pydantic's own message shows the values


def _describe(fault: Any) -> str:
    key = fault["loc"][0] if fault["loc"] else ""
    if fault["type"] == "extra_forbidden":
        return f"there is no setting {key!r} (there are {', '.join(Camera.model_fields)})"
    if (key, fault["type"]) == ("models", "missing"):
        return 'it has no model: give --model ships, or models = ["ships"] in a site file'
    hint = " (a level is a share, so 5% is 0.05)" if key == "algae_levels" else ""
    return f"{key}: {fault['msg']}{hint}" if key else str(fault["ctx"]["error"])
