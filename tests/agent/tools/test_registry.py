import json
from dataclasses import replace

import pytest

from jupyter_wes.llm.estimate import estimate_tokens
from jupyter_wes.notebook.live import NotebookView
from jupyter_wes.syntax.document import Document
from tests.support.asking import system


@pytest.mark.parametrize(("has_kernel", "most"), [(False, 900), (True, 1200)])
def test_the_system_prompt_and_the_tools_stay_small(session, has_kernel, most):
    session.host = replace(session.host, runner=object() if has_kernel else None)
    body = session.preview("hello", NotebookView("a.ipynb", Document(()))).preview.body
    text = system(body).partition("<memory id")[0] + json.dumps(body["tools"])  # Memory is the project's own.
    assert max(len(text) / 4, estimate_tokens(text)) < most
    assert ("run" in [tool["name"] for tool in body["tools"]]) == has_kernel
