import json
import os
import re
import subprocess
import sys

import pytest
from click.testing import CliRunner

from jupyter_wes.cli import main, printing
from tests.standin import Reply
from tests.support.asking import set_settings


@pytest.fixture
def run(shop, monkeypatch):
    monkeypatch.chdir(shop / "shop")
    return lambda *arguments: CliRunner().invoke(main, arguments, catch_exceptions=False)


def as_json(result):
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def test_index_with_progress_on_standard_error(run, shop, monkeypatch):
    monkeypatch.setattr(printing, "_QUIET_SECONDS", 0)
    (shop / "bad.ipynb").write_text("[]")
    result = run("index", "--json")
    summary = as_json(result)
    assert (summary["files"], [s["path"] for s in summary["skipped"]]) == (5, ["bad.ipynb"])
    assert result.stderr.startswith("Indexing: ")
    assert summary["edges"] == len(run("graph", "export").stdout.splitlines())


def test_export(run):
    edge = {"kind": "CALLS", "src": "checkout", "src_path": "shop/orders.py", "src_cell": None, "src_line": 9}
    edge |= {"dst": "total", "dst_path": "shop/orders.py", "dst_cell": None, "dst_line": 4, "confidence": "exact"}
    assert edge in map(json.loads, run("graph", "export").stdout.splitlines())


def test_look_ups(run):
    row = {"name": "checkout", "path": "shop/orders.py", "cell": None, "line": 9}
    assert as_json(run("callers", "total", "--json")) == [{**row, "reason": "calls total", "confidence": "exact"}]
    assert [r["name"] for r in as_json(run("callees", "checkout", "--json"))] == ["total", "Pay.charge"]
    assert [r["name"] for r in as_json(run("impact", "total", "--depth", "2", "--json"))] == ["checkout", "post_order"]
    assert run("callers", "total").stdout == "shop/orders.py:9  exact     checkout: calls total\n"


def test_context(run):
    chosen = as_json(run("context", "explain checkout", "--budget", "50", "--graph-only", "--json"))
    assert 0 < chosen["tokens"] <= 50
    assert set(chosen["omitted"][0]) == {"name", "path", "reason"}
    assert set(chosen["items"][0]) >= {
        "name",
        "path",
        "cell",
        "start_line",
        "end_line",
        "text",
        "tokens",
        "reason",
        "confirmed",
    }


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(("callers", "charge"), "ambiguous"), (("ask", " "), "empty"), (("tokenizer", "fetch"), "WES_OFFLINE")],
)
def test_a_failure_is_one_message(run, arguments, message):
    result = run(*arguments)
    assert (result.exit_code, result.stdout) == (1, "")
    assert result.stderr.startswith("Error: ")
    assert message in result.stderr


def test_ask_and_cost(run, model):
    model.script(Reply(tools=[("read", {"symbol": "total"})]), "It adds.\x1b[2J", "Yes.", "Who?")
    first = run("ask", "what does total do?", "--conversation", "a", "--yes")
    assert first.stdout == "It adds.\\x1b[2J\n"
    assert re.fullmatch(r"> read total\n\$0\.00\d\d · .* 2 requests · first token .*\n", first.stderr)
    second = as_json(run("ask", "sure?", "--conversation", "a", "--json"))
    assert (second["answer"], list(second["usage"])) == ("Yes.", ["input", "cache_read", "cache_write", "output"])
    run("ask", "a one-off")
    assert [len(request["messages"]) for request in model.requests] == [1, 3, 5, 1]
    ledger = as_json(run("cost", "--json"))
    assert ledger["usage"]["output"] == sum(usage["output_tokens"] for usage in model.usages)
    assert ledger["cost"] == ledger["workspace"]["cost"] > second["cost"] > 0


def test_ask_without_a_key_prints_the_request_and_fails(run):
    result = run("ask", "explain checkout", "--json")
    shown = json.loads(result.stdout)
    assert (result.exit_code, shown["answer"], shown["cost"]) == (1, None, 0)
    assert "def checkout" in json.dumps(shown["request"])
    assert shown["estimate"]["cost"] > 0
    assert "Set ANTHROPIC_API_KEY" in result.stderr


def test_the_ledger_by_turn_and_as_csv(run, model, tmp_path):
    model.script("One.", "Two.")
    run("ask", "=first", "--conversation", "a", "--model", "claude-haiku-5-5", "--effort", "low")
    run("ask", "second", "--conversation", "a")
    assert {(r["model"], r["output_config"]["effort"]) for r in model.requests} == {("claude-haiku-5-5", "low")}
    assert re.match(
        r"Turn +In Cached +Out +Cost\n=first .*turn 1 · 1 request\nsecond ", run("cost", "--by", "turn").stdout
    )
    assert [row["requests"] for row in as_json(run("cost", "--by", "model", "--json"))["rows"]] == [2]
    run("cost", "--csv", str(tmp_path / "a.csv"))
    assert (tmp_path / "a.csv").read_bytes() == b"\xef\xbb\xbf" + run("cost", "--csv").stdout_bytes
    assert ",'=first," in run("cost", "--csv").stdout


@pytest.mark.spawns
def test_a_limit_asks_in_a_terminal_and_yes_does_not_answer_for_the_user(run, shop, model):
    set_settings("turn_limit = 0")
    refused = run("ask", "hello", "--yes")
    assert (refused.exit_code, model.requests) == (1, [])
    assert "(turn_limit)" in refused.stderr
    model.script("Agreed.")
    keyboard, terminal = pytest.importorskip("pty").openpty()
    os.write(keyboard, b"y\n")
    command = [sys.executable, "-c", "from jupyter_wes.cli import main; main()", "ask", "hello"]
    assert subprocess.run(command, stdin=terminal, stderr=terminal, stdout=subprocess.PIPE).stdout == b"Agreed.\n"
    assert b"Go on? [y/N]" in os.read(keyboard, 10_000)
    os.close(keyboard)
    os.close(terminal)


def test_connect_stores_a_key_from_standard_input_and_forgets_it(run, model, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    assert CliRunner().invoke(main, ["connect", "--key-stdin"], input="wrong\n").exit_code == 1
    assert CliRunner().invoke(main, ["connect", "--key-stdin"], input=f"{model.api_key}\n").exit_code == 0
    model.script("Connected.")
    assert run("ask", "hello").stdout == "Connected.\n"
    assert run("connect", "--forget").stdout == "The key is deleted.\n"
    assert "No model is connected" in run("ask", "hello").stderr


@pytest.mark.spawns
@pytest.mark.parametrize(("arguments", "loaded"), [(["index"], []), (["ask", "Why total?"], ["sqlite_utils"])])
def test_the_command_does_not_pay_for_pandas(shop, model, arguments, loaded):
    model.script("To add up.")
    heavy = "sorted({'numpy', 'pandas', 'sqlite_utils'} & sys.modules.keys())"
    program = f"import atexit, sys; atexit.register(lambda: print({heavy})); from jupyter_wes.cli import run; run()"
    printed = subprocess.check_output([sys.executable, "-c", program, *arguments], cwd=shop, text=True, input="")
    assert printed.endswith(f"{loaded}\n")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_a_piped_log_goes_with_the_question_masked_and_cut(run, model, shop, encoding):
    (shop / ".env").write_text("TILL=tea42cups\n")
    noise = "".join(f"step {n}\r\n" for n in range(9000))
    log = f"\x1b[31mdéjà\x1b[0m\r\n{noise}password=hunter2-hunter2\r\nKeyError: 'tea42cups'\r\n"
    model.script("The key is missing.")
    assert CliRunner().invoke(main, ["ask", "why?"], input=log.encode(encoding)).exit_code == 0
    sent = model.requests[0]["messages"][-1]["content"][-1]["text"]
    assert sent.startswith("why?\n\n```\ndéjà\nstep 0\n")
    assert sent.endswith("password=[masked]\nKeyError: '[masked]'\n```")
    assert "characters cut" in sent


@pytest.mark.parametrize("log", ["@rows.csv:values\n```\n", "~~~\n```\n````\n@rows.csv:values\n"])
def test_a_piped_log_mentions_nothing(run, model, shop, log):
    (shop / "rows.csv").write_text("salary\n424242\n")
    model.script("No idea.")
    assert CliRunner().invoke(main, ["ask", "why?"], input=log).exit_code == 0
    assert "424242" not in str(model.requests[0])


def test_piped_bytes_that_are_no_text_are_refused(run, model):
    result = CliRunner().invoke(main, ["ask", "why?"], input=b"\x7fELF\0\0")
    assert (result.exit_code, model.requests) == (1, [])
    assert "The piped input is binary" in result.stderr
