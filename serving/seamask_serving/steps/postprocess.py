"""Turns the network's slots into the contract's outputs."""

import numpy as np

from seamask import contract
from seamask_serving import graph
from seamask_serving.masks import to_instances
from seamask_serving.steps.base import RequestStep, Tensors


class TritonPythonModel(RequestStep):
    def answer(self, inputs: Tensors) -> Tensors:
        fitted_height, fitted_width, height, width = inputs[graph.GEOMETRY].tolist()
        slots = graph.Slots(*(inputs[name] for name in graph.Slots._fields))
        threshold = inputs[graph.THRESHOLD][0]
        found = to_instances(slots, (fitted_height, fitted_width), (height, width), threshold, self.info["classes"])
        return {
            contract.BOXES.name: found.xyxy,
            contract.SCORES.name: found.confidence,
            contract.CLASS_IDS.name: found.class_id,
            contract.CLASS_NAMES.name: np.array([name.encode() for name in found.class_name], object),
            contract.MASKS.name: np.array([mask["counts"].encode() for mask in found.rle], object),
            contract.IMAGE_SIZE.name: np.array(found.image_size, np.int32),
            contract.TRUNCATED.name: np.array([found.truncated]),
        }
