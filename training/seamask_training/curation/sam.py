"""Masks from boxes, by SAM 2."""

from collections.abc import Sequence

import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from timm.data.constants import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch.nn import functional

from seamask import rle
from seamask_serving import frames
from seamask_serving.frames import Pixels
from seamask_training.errors import DatasetError
from seamask_training.hardware import best_device, has_bf16
from seamask_training.models.backbone import PixelNorm

SIDE = 512  # half of what it was trained at: a quarter of the time, for a mask IoU less than 0.01 lower
SMALLEST_SHARE = 1 / 10  # of a window's longer side, that an object in it must span
ZOOMED_SHARE = 1 / 5  # the share that an object spans in a window made for it
BOX_MARGIN = 0.03  # how far a mask may reach outside its box, as a share of the box

Box = NDArray[np.float32]  # x0, y0, x1, y1


class Sam:
    def __init__(self, name: str) -> None:
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            try:
                self.model = _load(name, local_files_only=True)
            except OSError:
                self.model = _load(name, local_files_only=False)
        except OSError as error:
            raise DatasetError(f"cannot load {name}; --sam takes a folder with a copy of it: {error}") from error
        self.device = best_device()
        self.model.eval().to(self.device)
        self.normalise = PixelNorm(IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD).to(self.device)

    def outline(self, pixels: Pixels, boxes: Sequence[Box]) -> list[rle.Rle]:
        """A small object is looked at in a window around it, which its neighbours share."""
        windows: dict[tuple[int, ...], list[int]] = {(0, 0, pixels.shape[1], pixels.shape[0]): []}
        for index, box in enumerate(boxes):
            window = next((each for each in windows if _suits(each, box)), None) or _window_around(box, pixels)
            windows.setdefault(window, []).append(index)
        masks = {}
        for (x0, y0, x1, y1), members in windows.items():
            if members:
                local = np.array([boxes[index] - (x0, y0, x0, y0) for index in members], np.float32)
                for index, logits in zip(members, self._logits(pixels[y0:y1, x0:x1], local), strict=True):
                    whole = np.zeros(pixels.shape[:2], bool, order="F")
                    whole[y0:y1, x0:x1] = functional.interpolate(logits, (y1 - y0, x1 - x0), mode="bilinear")[0, 0] > 0
                    masks[index] = rle.encode(_within(whole, boxes[index]))
        return [masks[index] for index in range(len(boxes))]

    def _logits(self, pixels: Pixels, boxes: NDArray[np.float32]) -> list[torch.Tensor]:
        """[1, 1, h, w] for each box."""
        prompts = torch.tensor(boxes * SIDE / np.tile(pixels.shape[1::-1], 2), dtype=torch.float32, device=self.device)
        picture = self.normalise(torch.tensor(frames.resize(pixels, (SIDE, SIDE)), device=self.device)[None])
        with torch.inference_mode(), torch.autocast(self.device, torch.bfloat16, enabled=has_bf16()):
            features = self.model.get_image_embeddings(picture)
            answers = [
                self.model(image_embeddings=features, input_boxes=prompt[None, None], multimask_output=False)
                for prompt in prompts
            ]
        return [answer.pred_masks[0].float().cpu() for answer in answers]


def _load(name: str, local_files_only: bool) -> transformers.Sam2Model:
    config = transformers.Sam2Config.from_pretrained(name, local_files_only=local_files_only)
    config.prompt_encoder_config.image_size = SIDE
    config.vision_config.backbone_config.image_size = [SIDE, SIDE]
    config.vision_config.backbone_feature_sizes = [[SIDE // stride] * 2 for stride in (4, 8, 16)]
    return transformers.Sam2Model.from_pretrained(name, config=config, local_files_only=local_files_only)


def _span(box: Box | Sequence[int]) -> float:
    return float(max(box[2] - box[0], box[3] - box[1]))


def _suits(window: tuple[int, ...], box: Box) -> bool:
    inside = (box[:2] >= window[:2]).all() and (box[2:] <= window[2:]).all()
    return bool(inside) and _span(box) >= SMALLEST_SHARE * _span(window)


def _window_around(box: Box, pixels: Pixels) -> tuple[int, ...]:
    middle, reach = (box[:2] + box[2:]) / 2, max(16, _span(box) / ZOOMED_SHARE / 2)
    return tuple(np.concatenate([middle - reach, middle + reach]).clip(0, pixels.shape[1::-1] * 2).astype(int).tolist())


def _within(mask: NDArray[np.bool_], box: Box) -> NDArray[np.bool_]:
    margin = np.tile(box[2:] - box[:2], 2) * BOX_MARGIN * (-1, -1, 1, 1)
    x0, y0, x1, y1 = (box + margin).round().clip(min=0).astype(int)
    kept = np.zeros_like(mask)
    kept[y0:y1, x0:x1] = mask[y0:y1, x0:x1]
    return kept
