"""The time to recall among 10,000 entries, with opening the database, beside two plainer ways.

The entries are sentences from the standard library's docstrings, with one in ten made up in Chinese and one in ten
naming a function. A question takes three of an entry's longer words, or a few of its characters.
"""

import random
import re
import string
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median, quantiles

from memory_gate import docstring_sentences

from jupyter_wes.llm.estimate import estimate_tokens
from jupyter_wes.memory.entries import RULE_LAYERS, Draft, Memory
from jupyter_wes.memory.recall import recall, standing
from jupyter_wes.memory.rows import reading
from jupyter_wes.memory.statements import split_words
from jupyter_wes.memory.store import Memories
from jupyter_wes.workspace.root import Workspace

ENTRIES, QUESTIONS, SHOWN = 10_000, 300, 6
NOUNS = "金额 订单 库存 发票 汇率 退款 客户 账单 折扣 运费 税率 仓库 报表 日志 缓存 索引 队列 模型 样本 特征"
VERBS = "校验 导出 合并 排序 压缩 归档 同步 过滤 统计 备份"


def filled(folder: Path, chance: random.Random) -> Memories:
    memories = Memories(Workspace(folder, folder / "home"))
    sentences = [s for s in docstring_sentences(string.ascii_lowercase) if 8 <= len(s.split()) <= 40]
    chance.shuffle(sentences)
    while missing := ENTRIES - sum(memories.counts().values()):
        texts = []
        for _ in range(missing):
            a, b, c = chance.sample(NOUNS.split(), 3)
            first, second = chance.sample(VERBS.split(), 2)
            chinese = f"{first}{a}之前，先{second}{b}和{c}"
            naming = f"step_{chance.randrange(2000)}: {sentences[-1]}"
            texts.append(chance.choices([sentences.pop(), chinese, naming], [8, 1, 1])[0])
        memories.write([Draft(text, chance.choice(RULE_LAYERS)) for text in texts], "benchmark")
    return memories


def question_for(entry: Memory, chance: random.Random) -> str:
    if "之前" in entry.text:
        return f"请问{entry.text[:4]}的时候，{entry.text[-5:]}怎么办？"
    words = re.findall(r"[A-Za-z]{5,}", entry.text)
    return f"Can you show me what we should do about {' and '.join(chance.sample(words, min(3, len(words))))} here?"


def scanning(memories: Memories, question: str) -> list[int]:
    """Load every entry, and count the question's words in it."""
    words = split_words(question)
    shared = {m.id: sum(map(m.text.lower().__contains__, words)) for m in memories.entries()}
    return sorted(shared, key=lambda entry: -shared[entry])[:SHOWN]


def any_word(memories: Memories, question: str) -> list[int]:
    """The same index, asked for any of the question's words and ranked by BM25."""
    with reading(memories.workspace) as db:
        assert db
        match = " OR ".join(f'"{word}"' for word in split_words(question))
        query = "SELECT rowid FROM search WHERE search MATCH ? ORDER BY rank LIMIT ?"
        return [entry for (entry,) in db.execute(query, [match, SHOWN])]


def measure(
    title: str, find: Callable[[str], list[int]], questions: list[tuple[int, str]], scored: bool = True
) -> None:
    times, hits = [], 0
    for wanted, question in questions:
        start = time.perf_counter()
        hits += wanted in find(question)
        times.append((time.perf_counter() - start) * 1000)
    idle = len(find("Can you show me what we should do about this?"))
    score = f"   found {hits / len(questions):4.0%}   for common words alone: {idle}" if scored else ""
    print(f"{title:<34}median {median(times):5.1f} ms   95th {quantiles(times, n=20)[-1]:5.1f} ms{score}")


def main() -> None:
    chance = random.Random(0)
    with tempfile.TemporaryDirectory() as folder:
        memories = filled(Path(folder), chance)
        entries = sorted(memories.entries(), key=lambda entry: entry.id)
        questions = [(entry.id, question_for(entry, chance)) for entry in chance.sample(entries, QUESTIONS)]
        pasted = " ".join(entry.text for entry in chance.sample(entries, 100))
        symbols = [f"steps.py::Pipeline.step_{number}" for number in chance.sample(range(2000), 20)]

        def recalled(question: str, symbols: list[str]) -> list[int]:
            return [entry.id for entry in recall(memories, question, symbols, (), estimate_tokens)]

        print(f"{len(entries):,} entries, {QUESTIONS} questions")
        measure("recall", lambda question: recalled(question, []), questions)
        measure("recall, with 20 symbols", lambda question: recalled(question, symbols), questions, False)
        measure(
            "  and 100 sentences pasted", lambda question: recalled(f"{pasted} {question}", symbols), questions, False
        )
        measure("BM25 over any word", lambda question: any_word(memories, question), questions)
        measure("scanning every entry", lambda question: scanning(memories, question), questions[:60])
        measure("standing memory", lambda _: [m.id for m in standing(memories, estimate_tokens)], questions[:60], False)


if __name__ == "__main__":
    main()
