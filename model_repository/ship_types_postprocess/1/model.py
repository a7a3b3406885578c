from seamask_serving.steps.postprocess import TritonPythonModel  # noqa: F401
