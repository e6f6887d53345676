"""The two contestants. Each takes a task's turns, talking to the endpoint that it is given."""

import subprocess
import sys
from pathlib import Path
from typing import Any

import anthropic
import nbformat

from .checkout import Checkout, Kernel, output_text, read_notebook, write_notebook

MODEL = "claude-sonnet-5-6"  # Wes's default. It sets the prices, whoever writes the replies.
_SYSTEM = (
    "You are a coding assistant. Your shell starts in the root of the user's project.\n"
    "Do what the user asks, and then answer briefly."
)
_OUTPUT_CHARACTERS = 12_000
_COMMAND_SECONDS = 120
_MAX_REQUESTS = 40  # For each turn.


def _tool(name: str, description: str, argument: str) -> dict[str, Any]:
    schema = {"type": "object", "properties": {argument: {"type": "string"}}, "required": [argument]}
    return {"name": name, "description": description, "input_schema": schema}


class ShellAgent:
    """The baseline: a two-line prompt, one shell tool, and automatic caching."""

    first_in_kernel = ""

    def __init__(self, checkout: Checkout, url: str, key: str) -> None:
        self._checkout = checkout
        self._client: Any = anthropic.Anthropic(base_url=url, api_key=key, max_retries=0, timeout=3600)
        self._messages: list[dict[str, Any]] = []

    def ask(self, question: str, kernel: Kernel | None) -> None:
        task = self._checkout.task
        tools = [_tool("bash", "Run a shell command.", "command")]
        if kernel:
            tools.append(_tool("run_in_kernel", "Run Python code in the notebook's live kernel.", "code"))
        if kernel and not self._messages:
            question += f"\n\n({task.notebook} is open. It has run up to cell {task.cursor}, where the cursor is.)"
        self._messages.append({"role": "user", "content": question})
        for _ in range(_MAX_REQUESTS):
            with self._client.messages.stream(
                model=MODEL,
                max_tokens=16_000,
                system=_SYSTEM,
                tools=tools,
                messages=self._messages,
                cache_control={"type": "ephemeral"},
            ) as stream:
                blocks = stream.get_final_message().content
            self._messages.append({"role": "assistant", "content": [_as_sent(block) for block in blocks]})
            results = [
                {"type": "tool_result", "tool_use_id": call.id, "content": _cut(self._run(call.input, kernel))}
                for call in blocks
                if call.type == "tool_use"
            ]
            if not results:
                return
            self._messages.append({"role": "user", "content": results})

    def _run(self, arguments: dict[str, Any], kernel: Kernel | None) -> str:
        if kernel and "code" in arguments:
            return output_text(kernel.run(arguments["code"]))
        try:
            ran = self._checkout.shell(arguments.get("command", ""), _COMMAND_SECONDS)
        except subprocess.TimeoutExpired as late:
            return f"{(late.output or b'').decode(errors='replace')}\nKilled after {_COMMAND_SECONDS} s."
        return f"{ran.stdout}\nExit code {ran.returncode}." if ran.returncode else ran.stdout


def _as_sent(block: Any) -> dict[str, Any]:
    return dict(block.model_dump(include={"type", "text", "id", "name", "input"}))


def _cut(text: str) -> str:
    half = _OUTPUT_CHARACTERS // 2
    if len(text) > _OUTPUT_CHARACTERS:
        return f"{text[:half]}\n[{len(text) - _OUTPUT_CHARACTERS} characters cut]\n{text[-half:]}"
    return text.rstrip() or "(no output)"


class Wes:
    """As installed, with default settings and `--yes`: `wes ask`, or `%%wes` in a cell below the cursor."""

    first_in_kernel = "%load_ext jupyter_wes"

    def __init__(self, checkout: Checkout, url: str, key: str) -> None:
        self._checkout = checkout
        home = Path(checkout.environment["HOME"], "wes")
        checkout.environment |= {
            "WES_HOME": str(home),
            "WES_OFFLINE": "1",
            "WES_BASE_URL": url,
            "WES_MODEL": MODEL,
            "ANTHROPIC_API_KEY": key,
        }
        self._wes("index")  # In Jupyter, the server has done so by the time of a question.

    def ask(self, question: str, kernel: Kernel | None) -> None:
        if kernel is None:
            self._wes("ask", "--yes", "--conversation", "task", "--", question)
            return
        task = self._checkout.task
        file = self._checkout.root / task.notebook
        notebook = read_notebook(file)
        cell = nbformat.v4.new_code_cell(f"%%wes --yes\n{question}")  # type: ignore[no-untyped-call]
        notebook.cells.insert(task.cursor, cell)
        write_notebook(file, notebook)
        kernel.run(cell.source, cell.id)
        notebook = read_notebook(file)
        notebook.cells = [other for other in notebook.cells if other.id != cell.id]
        write_notebook(file, notebook)

    def _wes(self, *arguments: str) -> None:
        ran = self._checkout.run([str(Path(sys.executable).with_name("wes")), *arguments])
        if ran.returncode:
            print(f"{self._checkout.task.id}: wes ended with {ran.stdout[-500:]}", file=sys.stderr)


AGENTS: dict[str, type[ShellAgent | Wes]] = {"shell": ShellAgent, "wes": Wes}
