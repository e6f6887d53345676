import logging

import pytest


@pytest.fixture(autouse=True)
def no_swallowed_fault(caplog):
    """The resolver passes over a use that raises, which must not hide a bug from these tests."""
    caplog.set_level(logging.DEBUG, "jupyter_wes")
    yield
    faults = [r for r in caplog.get_records("call") if r.exc_info and r.exc_info[0] is not RecursionError]
    assert not faults, logging.Formatter().format(faults[0])
