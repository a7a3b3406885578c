"""Load tests with NVIDIA's perf_analyzer."""
