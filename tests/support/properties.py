"""Property tests. `WES_TEST_EXAMPLES=50` runs fifty times as many examples, and other ones each time."""

import os

from hypothesis import HealthCheck, settings


def examples(count):
    times = int(os.environ.get("WES_TEST_EXAMPLES", 1))
    return settings(
        max_examples=count * times,
        derandomize=times == 1,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
