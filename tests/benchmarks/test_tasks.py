"""The task benchmark's harness, on a repository of its own. Its real tasks need the network."""

import json
import subprocess

import pytest

from benchmarks.tasks.agents import AGENTS
from benchmarks.tasks.catalogue import Task, load_tasks
from benchmarks.tasks.checkout import Cache, Checkout, why_unsolved
from benchmarks.tasks.relay import Endpoint, Relay, readable
from tests.standin import Reply, StandIn
from tests.support.asking import edit

REPLIES = {
    "shell": [Reply(tools=[("bash", {"command": "sed -i s/-/+/ sums.py"})]), "Done."],
    "wes": [Reply(tools=[edit("sums.py", "a - b", "a + b"), ("finish", {"message": "Done."})])],
}


def test_a_third_of_at_least_24_tasks_is_held_out():
    tasks = load_tasks().values()
    assert len(tasks) >= 24
    assert 3 * sum(task.is_held_out for task in tasks) >= len(tasks)


@pytest.mark.spawns
@pytest.mark.parametrize("agent", AGENTS)
def test_an_agent_is_checked_and_billed_with_replies_from_an_endpoint(tmp_path, agent):
    clone = tmp_path / "cache/sums"
    clone.mkdir(parents=True)
    (clone / "sums.py").write_text("def add(a, b):\n    return a - b\n")
    commit = "git init -q && git add . && git -c user.name=a -c user.email=a@example.org commit -qm One"
    subprocess.run(commit, shell=True, cwd=clone, check=True)
    fields = {"id": "sums", "kind": "bug", "size": "small", "is_held_out": False, "revision": "HEAD", "solution": {}}
    check = {"script": "from sums import add; assert add(1, 2) == 3"}
    task = Task(**fields, repository={"name": "sums", "url": "unused"}, asks=["Mend add"], check=check)
    (tmp_path / "run").mkdir()
    checkout = Checkout(task, Cache(clone.parent), tmp_path / "run")
    assert "AssertionError" in why_unsolved(checkout, None, "")

    with StandIn() as model, Relay(Endpoint(model.url, model.api_key, "claude-sonnet-5-6")) as relay:
        model.script(*REPLIES[agent])
        AGENTS[agent](checkout, relay.url, relay.api_key).ask(task.asks[0], None)
    assert why_unsolved(checkout, None, "") == ""
    assert relay.last_answer == "Done."
    assert len(relay.usages) == len(REPLIES[agent])
    assert relay.usages[0]["cache_read_input_tokens"] == 0
    assert readable(relay.requests[0])[-1].endswith("Mend add")
    assert "add(1, 2)" not in json.dumps(relay.requests)
