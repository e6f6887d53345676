import asyncio
import os
import random
import sys
import time
from contextlib import suppress

import psutil
import pytest

from jupyter_wes.agent.shell.output import CappedText, MixedDecoder
from jupyter_wes.agent.shell.running import Ran, command_line, run_command
from jupyter_wes.base.errors import WesError
from jupyter_wes.base.threads import in_thread
from jupyter_wes.workspace.keys import storing_key
from jupyter_wes.workspace.root import wes_home

posix = pytest.mark.skipif(os.name != "posix", reason="written for sh")
# One child stays in the group, one starts a session, and one is an orphan in a group of its own.
FAMILY = f"""
sleep 600 & echo $!
{sys.executable} -c 'import os, time; os.setsid(); print(os.getpid()); time.sleep(600)' &
(set -m; sleep 600 & echo $!)
trap '' TERM INT; wait
"""


def run(command, folder, seconds=60, on_output=lambda text: None, **options):
    running = run_command(command, folder, seconds=seconds, on_output=on_output, **options)
    return in_thread("test", lambda: asyncio.run(running)).result()


def wait_until_dead(pids):
    for pid in pids:
        with suppress(psutil.NoSuchProcess):
            while psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.01)


def capped(*pieces, limit=20_000):
    output = CappedText(limit)
    for piece in pieces:
        output.add(piece)
    return output.text


@posix
@pytest.mark.spawns
def test_a_command_runs_in_its_folder_with_both_streams(root):
    (root / "bin").mkdir()
    (root / "bin" / "ls").write_text("#!/bin/sh\necho mine >&2")
    (root / "bin" / "ls").chmod(0o755)
    ran = run("echo .wes* | tr a-z A-Z; ls; exit 3", root, path_first=str(root / "bin"))
    assert ran == Ran(".WES.TOML\nmine\n", 3, False)
    assert run("kill -9 $$", root).exit_code == 137


@posix
@pytest.mark.spawns
def test_nothing_can_prompt(root):
    ran = run("read answer || echo no input; (: </dev/tty) 2>/dev/null || echo no terminal; echo $GIT_PAGER", root)
    assert ran.output == "no input\nno terminal\ncat\n"


@posix
@pytest.mark.spawns
def test_output_streams_and_split_characters_survive(root):
    seen = []

    def on_output(text):
        seen.append(text)
        (root / "seen").touch()

    ran = run(
        r"printf 'a\350\214'; until [ -e seen ]; do sleep 0.01; done; printf '\266\377b\350'", root, 60, on_output
    )
    assert (seen[0], seen[-1], ran.output) == ("a", "a茶\ufffdb\ufffd", "a茶\ufffdb\ufffd")


@posix
@pytest.mark.spawns
def test_endless_output_is_capped_and_timed_out(root):
    seen = []
    ran = run("echo first; yes", root, 1, seen.append)
    assert (ran.exit_code, ran.timed_out) == (None, True)
    assert ran.output.startswith("first\ny\n")
    assert "characters cut" in ran.output
    assert max(map(len, seen)) < 20_100
    assert len(seen) <= 12


@posix
@pytest.mark.spawns
def test_cancelling_kills_the_whole_tree(root):
    pids = []

    async def cancelled():
        def on_output(text):
            pids[:] = text.split()
            if len(pids) == 3:
                task.cancel()

        task = asyncio.create_task(run_command(FAMILY, root, seconds=60, on_output=on_output))
        await task

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(cancelled())
    wait_until_dead(pids)


@posix
@pytest.mark.spawns
def test_a_background_child_does_not_hold_up_the_result(root):
    ran = run("sleep 600 & echo $!", root)
    psutil.Process(int(ran.output)).kill()
    assert (ran.exit_code, ran.left_running) == (0, True)


@posix
@pytest.mark.spawns
def test_keys_and_tokens_are_not_passed(root, monkeypatch):
    for name, value in {
        "ANTHROPIC_API_KEY": " sentinel-one ",
        "OPENAI_API_KEY": "none",
        "JUPYTERHUB_API_TOKEN": "sentinel-two",
        "JPY_API_TOKEN": "sentinel",
        "HEADER": "Bearer sentinel-one",
        "COPY": "sentinel-stored",
        "HARMLESS": "none",
    }.items():
        monkeypatch.setenv(name, value)
    with storing_key(wes_home(), "deepseek", "http://127.0.0.1:9", "sentinel-stored"):
        pass
    assert run("env | grep -e sentinel -e ^OPENAI -e ^HARMLESS", root).output == "HARMLESS=none\n"


@pytest.mark.spawns
def test_a_command_that_cannot_start_says_why(root):
    for command, folder, message in ((" ", root, "empty"), ("a\0", root, "null"), ("a", root / "x", "no such folder")):
        with pytest.raises(WesError, match=message):
            run(command, folder)


@pytest.mark.parametrize(
    ("printed", "shown"),
    [
        ("\x1b[1;31mred\x1b[0m\x1b(B \x1b]8;;link\x1b\\text\x1b]8;;\x07\0\n", "red text\n"),
        ("start\n 10%\r 50%\r100%\r\ndone\r", "start\n100%\ndone"),
        ("a\r\r\nb\r\n", "a\nb\n"),
        ("wait -\b\\\b|\bdone", "wait done"),
        ("one\x1b[2K\x1b[1Gtwo", "two"),
        ("top\na 1\nb 1\n\x1b[2Aa 2\nb 2\n", "top\na 2\nb 2\n"),
        ("outer\ninner 1\x1b[A\ninner 2", "outer\ninner 2"),
        ("\udcff", "\ufffd"),
    ],
)
def test_output_reads_as_on_a_terminal_however_it_is_split(printed, shown):
    assert capped(printed) == capped(*printed) == shown


def test_the_cut_is_counted_and_keeps_both_ends():
    for seed in range(50):
        chance = random.Random(seed)
        pieces = ["".join(chance.choices("abcdefg\n", k=chance.randint(0, 90))) for _ in range(chance.randint(1, 9))]
        whole, text = "".join(pieces), capped(*pieces, limit=100)
        if len(whole) <= 100:
            assert text == whole
            continue
        head, rest = text.split("\n[… ")
        count, tail = rest.split(" characters cut …]\n")
        assert whole.startswith(head)
        assert whole.endswith(tail)
        assert len(whole) - len(head + tail) - int(count) in (0, 1)
        assert 50 <= len(head + tail) <= 100
    assert capped("start\n", *(f"\r{n}" for n in range(999)), limit=100) == "start\n998"


def test_output_in_two_encodings_reads_however_it_is_split():
    lines = [("茶 ok\r\n", "utf-8"), ("找不到文件\r\n", "gbk"), ("é\n", "utf-8"), ("a 拒绝", "gbk")]
    data, chance = b"".join(text.encode(encoding) for text, encoding in lines), random.Random(0)
    for _ in range(50):
        cuts, decoder = sorted(chance.sample(range(len(data)), 6)), MixedDecoder("gbk")
        pieces = [decoder.decode(data[start:end]) for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
        assert "".join(pieces) + decoder.decode(b"", final=True) == "".join(text for text, _ in lines)


def test_what_cmd_would_cut_short_is_refused():
    for command, why in (("cd build\ndel *", "first line"), ("echo " + "a" * 8000, "at most")):
        with pytest.raises(WesError, match=why):
            command_line(command)
