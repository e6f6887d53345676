import pytest

from jupyter_wes.context.items import Steering
from jupyter_wes.context.slicer import build_slice
from jupyter_wes.graph.queries import open_graph
from jupyter_wes.llm.estimate import estimate_tokens


@pytest.fixture
def choose(wes, workspace):
    """The slice for a question on the files as they are now. Other keywords steer it."""

    def run(question, notebook=None, *, budget=4000, earlier=None, sent=(), rules="", **steering):
        wes.index()
        with open_graph(workspace) as graph:
            options = {"steering": Steering(**steering), "earlier": earlier, "sent": sent, "rules": rules}
            chosen = build_slice(graph, question, budget, estimate_tokens, notebook, **options)
        assert sum(estimate_tokens(item.block) for item in chosen.items) == chosen.tokens <= budget
        assert all(item.confirmed != item.reason.startswith("related:") for item in chosen.items)
        assert all("; " in omitted.reason for omitted in chosen.omitted)
        return chosen

    return run
