from seamask_serving.steps.preprocess import TritonPythonModel  # noqa: F401
