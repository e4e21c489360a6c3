import os
import signal

from hypothesis import settings

# The tests run two at a time, and their matrices are tiny.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# A shell starts a background job with Ctrl-C ignored.
signal.signal(signal.SIGINT, signal.default_int_handler)
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """Put the slow files first, so that neither worker is left alone with one at the end.

    xdist keeps this order only with `--no-loadscope-reorder`.
    """
    items.sort(key=lambda item: item.get_closest_marker("slow") is None)
