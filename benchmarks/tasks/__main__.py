"""python -m benchmarks.tasks --help"""

import json
import os
import secrets
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path

import click
import genai_prices

from jupyter_wes import Usage

from .agents import AGENTS, MODEL
from .catalogue import Task, load_tasks
from .checkout import Cache, Checkout, live_kernel, why_unsolved
from .relay import Endpoint, Mailbox, Player, Relay, readable

_KEY_VARIABLE = "TASKS_API_KEY"  # A name of its own, so that no key is spent by accident.

_cache_option = click.option("--cache", type=Path, required=True, help="Where clones and packages are kept.")


@dataclass(frozen=True)
class Result:
    task: str
    agent: str
    is_solved: bool
    requests: int
    usage: dict[str, int]

    @property
    def cost(self) -> float:
        used = Usage(**self.usage)
        priced = genai_prices.Usage(
            input_tokens=used.prompt,
            cache_read_tokens=used.cache_read,
            cache_write_tokens=used.cache_write,
            output_tokens=used.output,
        )
        return float(genai_prices.calc_price(priced, MODEL, provider_id="anthropic").total_price)


@click.group()
def main() -> None:
    """Real tasks, each done by Wes and by a bare shell agent. A TASK is an id, `development` or `held-out`."""


def _chosen(names: tuple[str, ...]) -> list[Task]:
    tasks = load_tasks()
    if unknown := set(names) - {*tasks, "development", "held-out"}:
        raise click.UsageError(f"There is no task {', '.join(unknown)}.")
    return [t for t in tasks.values() if t.id in names or ("held-out" if t.is_held_out else "development") in names]


@main.command()
@click.argument("tasks", nargs=-1, required=True)
@_cache_option
def verify(tasks: tuple[str, ...], cache: Path) -> None:
    """See that each check fails at the start, and passes after the task's own solution."""
    faults = 0
    for task in _chosen(tasks):
        fault = _attempt(task, Cache(cache), solve=True)
        if not _attempt(task, Cache(cache), solve=False):
            fault = "The check passes with nothing done."
        faults += bool(fault)
        click.echo(f"{task.id}: {fault[-2000:] or 'ok'}")
    raise SystemExit(bool(faults))


def _attempt(task: Task, cache: Cache, solve: bool) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        checkout = Checkout(task, cache, Path(scratch))
        with live_kernel(checkout) as kernel:
            if not solve:
                return why_unsolved(checkout, kernel, "")
            checkout.take_from_fix(task.solution.files)
            if (ran := checkout.run_python(task.solution.script)).returncode:
                return f"The solution failed: {ran.stdout}"
            if kernel:
                kernel.run(task.solution.in_kernel)
            return why_unsolved(checkout, kernel, task.solution.answer)


@main.command()
@click.argument("tasks", nargs=-1, required=True)
@_cache_option
@click.option("--agent", "agents", type=click.Choice(list(AGENTS)), multiple=True, default=list(AGENTS))
@click.option("--out", type=Path, required=True, help="Gets each run's result and transcript.")
@click.option("--mailboxes", type=Path, help="Gets a folder for each run, in which a player answers with play.py.")
@click.option("--endpoint", help=f"Or a URL of the Messages API, whose key is in {_KEY_VARIABLE}.")
@click.option("--model", default=MODEL, help="The endpoint's model.")
def run(
    tasks: tuple[str, ...],
    cache: Path,
    agents: tuple[str, ...],
    out: Path,
    mailboxes: Path | None,
    endpoint: str | None,
    model: str,
) -> None:
    """Run the tasks. The agents' commands run on this machine, with no sandbox."""
    out.mkdir(parents=True, exist_ok=True)
    runs = [(task, agent) for task in _chosen(tasks) for agent in agents]
    if endpoint:
        if _KEY_VARIABLE not in os.environ:
            raise click.UsageError(f"Put the endpoint's key in {_KEY_VARIABLE}.")
        for task, agent in runs:
            _run(task, agent, Endpoint(endpoint, os.environ[_KEY_VARIABLE], model), Cache(cache), out)
        return
    if mailboxes is None:
        raise click.UsageError("Give --mailboxes or --endpoint.")

    def when_joined(task: Task, agent: str) -> None:
        folder = mailboxes / secrets.token_hex(2)  # Its name tells the player nothing.
        mailbox = Mailbox(folder)
        click.echo(f"{folder} waits for a player: {task.id} by {agent}")
        mailbox.wait_for_player()
        try:
            _run(task, agent, mailbox, Cache(cache), out, mailbox.close)
        finally:
            mailbox.close()

    with ThreadPoolExecutor(len(runs)) as pool:
        for done in [pool.submit(when_joined, *each) for each in runs]:
            done.result()


def _run(
    task: Task, name: str, player: Player, cache: Cache, out: Path, release: Callable[[], None] = lambda: None
) -> None:
    with tempfile.TemporaryDirectory() as scratch, Relay(player) as relay:
        checkout = Checkout(task, cache, Path(scratch))
        agent = AGENTS[name](checkout, relay.url, relay.api_key)
        with live_kernel(checkout, agent.first_in_kernel) as kernel:
            for question in task.asks:
                agent.ask(question, kernel)
            release()
            fault = why_unsolved(checkout, kernel, relay.last_answer)
    fields = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens")
    usage = Usage(*(sum(each[field] for each in relay.usages) for field in fields))
    result = Result(task.id, name, not fault, len(relay.usages), usage.to_json())
    (out / f"{task.id}.{name}.json").write_text(json.dumps(asdict(result)) + "\n")
    last = relay.replies[-1]
    ending = [f"=== LAST REPLY\n{last.text}\n{json.dumps(last.tools)}", f"=== CHECK\n{fault[-3000:] or 'passed'}"]
    (out / f"{task.id}.{name}.txt").write_text("\n\n".join([*readable(relay.requests[-1]), *ending]), "utf-8")
    click.echo(
        f"{task.id} by {name}: {'failed' if fault else 'solved'}, {result.requests} requests, ${result.cost:.4f}"
    )


@main.command()
@click.argument("folders", nargs=-1, type=Path, required=True)
@click.option("--save", type=Path, help="Also write the results to this file, as the course keeps them.")
def report(folders: tuple[Path, ...], save: Path | None) -> None:
    """Compare the agents on the tasks that both have done. A later folder's result replaces an earlier one's."""
    results = [Result(**json.loads(file.read_text())) for folder in folders for file in folder.glob("*.json")]
    found = {(result.task, result.agent): result for result in results}
    tasks = [task for task in load_tasks().values() if all((task.id, agent) in found for agent in AGENTS)]
    if save:
        rows = [
            {**asdict(found[task.id, agent]), "kind": task.kind, "size": task.size, "is_held_out": task.is_held_out}
            for task in tasks
            for agent in AGENTS
        ]
        made_by = "python -m benchmarks.tasks report FOLDERS --save FILE"
        save.write_text(json.dumps({"made_by": made_by, "priced_as": MODEL, "runs": rows}, indent=1) + "\n")
    groups = {task.id: [task] for task in tasks}
    for size in ("small", "large"):
        groups[f"{size} tasks"] = [task for task in tasks if task.size == size]
    groups["development tasks"] = [task for task in tasks if not task.is_held_out]
    groups["held-out tasks"] = [task for task in tasks if task.is_held_out]
    groups["all tasks"] = tasks
    click.echo(
        "| | Tasks | Solved, shell / Wes | Requests, shell / Wes | Wes's requests | Wes's cost |\n" + "|---" * 6 + "|"
    )
    for label, group in groups.items():
        if group:
            shell, wes = ([found[task.id, agent] for task in group] for agent in ("shell", "wes"))
            solved = [sum(result.is_solved for result in each) for each in (shell, wes)]
            requests = [sum(result.requests for result in each) for each in (shell, wes)]
            cost = sum(result.cost for result in wes) / sum(result.cost for result in shell)
            click.echo(
                f"| {label} | {len(group)} | {solved[0]} / {solved[1]} | {requests[0]} / {requests[1]} "
                f"| {requests[1] / requests[0]:.2f} | {cost:.2f} |"
            )


main()
