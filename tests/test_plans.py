"""Everything about TensorRT that needs no GPU. TensorRT-RTX builds the engines, and nothing here runs one."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import onnx
import pytest
import tensorrt_rtx
from helpers import FREE_PORTS, ROOT, seamask
from onnx import TensorProto, numpy_helper

from seamask_export.graph import to_onnx
from seamask_serving import parity
from seamask_serving.machine import find_gpu
from seamask_serving.plans import builder, cache, check, fp16
from seamask_serving.repository import FLOAT_GRAPH, PLAN_FILE, PLAN_SIDE_FILE, STARTERS, read_config
from seamask_serving.runtimes import ONNXRUNTIME
from seamask_training.data.dataset import read_unlabelled
from seamask_training.models.families import build_model
from seamask_training.presets import PRESETS

pytestmark = pytest.mark.filterwarnings("ignore:.*Timing cache operations are no-ops")
no_gpu = pytest.mark.skipif(bool(find_gpu()), reason="this machine has a GPU")

NAMES, SIZE = ["ships", "algae"], (544, 960)
ORIGIN = cache.Origin("11.4.0", "NVIDIA L4 (compute capability 8.9)", "weights", "graph")


def graph_of(name):
    return STARTERS / f"{name}_backbone_heads" / "1" / FLOAT_GRAPH


def assert_builds(model, tmp_path):
    plan = builder.build(tensorrt_rtx, model, tmp_path / "timing", tensorrt_rtx.ComputeCapability.SM89)
    assert len(plan) > 1e6
    assert (tmp_path / "timing").stat().st_size

    logger = tensorrt_rtx.Logger()
    network = tensorrt_rtx.Builder(logger).create_network(0)
    parser = tensorrt_rtx.OnnxParser(network, logger)
    assert parser.parse(fp16.to_fp16(model).SerializeToString())
    assert not [layer.name for layer in network if "PLUGIN" in layer.type.name]
    convolutions = [layer for layer in network if layer.type.name == "CONVOLUTION"]
    assert {layer.get_output(0).dtype for layer in convolutions} == {tensorrt_rtx.float16}


@pytest.mark.parametrize("name", NAMES)
def test_a_starters_engine_builds(name, tmp_path):
    assert_builds(onnx.load(graph_of(name)), tmp_path)


@pytest.mark.engines
@pytest.mark.parametrize("name", PRESETS)
def test_a_presets_engine_builds(name, tmp_path):
    assert_builds(to_onnx(build_model(PRESETS[name].architecture, 3), PRESETS[name].input_size), tmp_path)


@pytest.mark.parametrize("name", NAMES)
def test_fp16_keeps_the_answers_on_real_white_and_black_frames(name, data):
    photos = [*read_unlabelled(data / "ships" / "val")[:6], *read_unlabelled(data / "sargassum")[:4]]
    frames = [*check.blank_frames(SIZE), *(photo.frame(SIZE) for photo in photos)]
    half = fp16.Emulation(fp16.to_fp16(onnx.load(graph_of(name))))
    measured = parity.agreement(*(parity.answers(each, frames) for each in (ONNXRUNTIME.load(graph_of(name), 1), half)))
    assert 1e-6 < measured.score_error < 0.003  # so the rounding is real
    assert measured.mask_iou > 0.98
    assert half.peak < 65_504 / 8


@pytest.mark.parametrize("name", NAMES)
def test_statistics_coordinates_and_ranking_stay_in_float32(name):
    graph = onnx.shape_inference.infer_shapes(fp16.to_fp16(onnx.load(graph_of(name)))).graph
    half = {value.name for value in graph.value_info if value.type.tensor_type.elem_type == TensorProto.FLOAT16}
    in_half = {node.op_type for node in graph.node if half.intersection(node.input)}
    assert not in_half & {"InstanceNormalization", "ReduceMean", "ReduceSum", "MatMul", "Exp", "TopK", "GridSample"}
    assert graph.output == onnx.load(graph_of(name)).graph.output


def with_first_kernel(name, change):
    model = onnx.load(graph_of(name))
    first = next(node for node in model.graph.node if node.op_type == "Conv").input[1]
    kernel = next(tensor for tensor in model.graph.initializer if tensor.name == first)
    kernel.CopyFrom(numpy_helper.from_array(change(numpy_helper.to_array(kernel)).copy(), first))
    return fp16.Emulation(fp16.to_fp16(model))


def test_an_overflow_is_noticed():
    with pytest.raises(parity.ParityError, match="overflows"):
        with_first_kernel("ships", lambda kernel: kernel * 3e3)(np.full((1, *SIZE, 3), 255, np.uint8))


@pytest.mark.parametrize("name", NAMES)
def test_the_check_of_a_plan_passes_fp16_and_refuses_other_answers(name):
    check.check_plan(with_first_kernel(name, lambda kernel: kernel), graph_of(name), SIZE)
    with pytest.raises(parity.ParityError, match="plan differs"):
        check.check_plan(with_first_kernel(name, lambda kernel: kernel[:, ::-1]), graph_of(name), SIZE)


@pytest.mark.parametrize("field", ["tensorrt", "gpu", "weights_sha256", "graph_sha256", "recipe"])
def test_a_plan_from_anything_else_is_never_used(field, tmp_path):
    other = replace(ORIGIN, **{field: "other"})
    cache.write(tmp_path / "repository", ORIGIN, b"first")
    assert [cache.read(tmp_path / "repository", each) for each in (ORIGIN, other)] == [b"first", None]
    plans = iter([b"first", b"second"])
    found = [cache.get(tmp_path / "cache", each, lambda _: next(plans)) for each in (ORIGIN, other) * 2]
    assert found == [b"first", b"second"] * 2


@pytest.mark.parametrize("file", [PLAN_FILE, PLAN_SIDE_FILE])
def test_a_damaged_plan_is_built_again(file, tmp_path):
    cache.get(tmp_path, ORIGIN, lambda _: b"first")
    (path,) = tmp_path.rglob(file)
    path.write_bytes(path.read_bytes()[:-1])
    assert cache.get(tmp_path, ORIGIN, lambda _: b"second") == b"second"


def test_replicas_that_start_together_build_once_and_a_refused_plan_is_not_kept(tmp_path):
    builds = []

    def build(_):
        builds.append(len(builds))
        time.sleep(0.2)
        if len(builds) == 1:
            raise parity.ParityError("it differs")
        return f"build {len(builds)}".encode()

    with ThreadPoolExecutor(4) as pool:
        jobs = [pool.submit(cache.get, tmp_path, ORIGIN, build) for _ in range(4)]
    assert [job.result() for job in jobs if not job.exception()] == [b"build 2"] * 3


@pytest.mark.parametrize("name", NAMES)
def test_every_config_matches_its_graph(name):
    def described(tensors):
        return [(each.name, each.DESCRIPTOR.fields_by_name["data_type"].enum_type.values_by_number[each.data_type].name,
                 [0, *each.dims]) for each in tensors]  # fmt: skip

    def declared(values):
        kinds = {TensorProto.UINT8: "TYPE_UINT8", TensorProto.FLOAT: "TYPE_FP32", TensorProto.INT32: "TYPE_INT32"}
        types = [(value.name, value.type.tensor_type) for value in values]
        return [(name, kinds[kind.elem_type], [side.dim_value for side in kind.shape.dim]) for name, kind in types]

    folder, exact = STARTERS / f"{name}_backbone_heads", onnx.load(graph_of(name))
    graphs = {PLAN_FILE: fp16.to_fp16(exact), "model.int8.onnx": onnx.load(folder / "1" / "model.int8.onnx")}
    for config in map(read_config, folder.rglob("*.pbtxt")):
        model = graphs.get(config.default_model_filename, exact)
        assert described(config.input) == declared(model.graph.input)
        assert described(config.output) == declared(model.graph.output)

    config = read_config(folder / "configs" / "tensorrt.pbtxt")
    specs = [(spec.batch_size, spec.input["pixels"].dim) for spec in config.optimization.cuda.graph_spec]
    assert specs == [(batch, [*SIZE, 3]) for batch in range(1, 9)]
    assert (config.backend, config.default_model_filename) == ("tensorrt", PLAN_FILE)


@no_gpu
def test_without_a_gpu_each_command_says_so(starter_weights, tmp_path):
    assert "needs an NVIDIA GPU" in seamask("serve", "--runtime", "tensorrt", *FREE_PORTS, status=1)
    command = ["export", starter_weights, "--name", "x", "--repository", tmp_path / "models", "--runtime", "tensorrt"]
    assert "built on the GPU that will run it" in seamask(*command, status=1)
    done = subprocess.run([sys.executable, ROOT / "benchmarks" / "gpu.py"], capture_output=True, text=True)
    assert (done.returncode, "no NVIDIA GPU" in done.stderr) == (1, True)
