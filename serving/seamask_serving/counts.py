"""What Triton's metrics say of each step's queue."""

import re
from collections import Counter
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from typing import NamedTuple

TIMEOUT_S = 1.0
SAMPLE = re.compile(r'^nv_inference_(\w+){model="([^"]+)".*} (\S+)$', re.M)


class Counts(NamedTuple):
    """Each is by model."""

    waiting: Counter[str]
    answered: Counter[str]
    batches: Counter[str]


def read_counts(metrics: tuple[str, int]) -> Counts | None:
    """From that host and port. None if Triton does not answer."""
    try:
        with closing(HTTPConnection(*metrics, timeout=TIMEOUT_S)) as connection:
            connection.request("GET", "/metrics")
            text = connection.getresponse().read().decode()
    except (OSError, HTTPException):
        return None
    counts = Counts(Counter(), Counter(), Counter())
    columns = dict(zip(("pending_request_count", "request_success", "exec_count"), counts, strict=True))
    for name, model, value in SAMPLE.findall(text):
        if name in columns:
            columns[name][model] += int(float(value))
    return counts
