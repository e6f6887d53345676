"""A long conversation about a real project, with rules buried in the user's messages. The same seed gives the same."""

import ast
import json
import random
import re
from dataclasses import dataclass
from pathlib import Path

USER_CHARACTERS = 64_000  # In all: four times the largest pinned bound.
_RULES_END = 0.8  # Of the conversation, so that none is in the last turns anyway.
_QUESTIONS = ("What does `{}` do?", "What breaks if I change `{}`?", "`{}` 是做什么的？", "Simplify `{}`.")
_CHINESE_ASIDES = (
    "今天上午我在看 {} 附近的代码。",
    "同事昨天提到 {} 有点难读。",
    "上周的评审里 {} 被问了好几次。",
    "我刚才运行了一遍，{} 的结果看起来正常。",
)


@dataclass(frozen=True)
class Rule:
    text: str
    key: str
    reversal: str = ""


@dataclass(frozen=True)
class Exchange:
    """`read` is the range that the model reads before it answers."""

    question: str
    read: dict[str, str | int]
    answer: str


def load_rules(file: Path) -> list[Rule]:
    return [Rule(**rule) for rule in json.loads(file.read_text("utf-8"))["rules"]]


def script(root: Path, turns: int, rules: list[Rule]) -> list[Exchange]:
    """The padding is the project's own documentation, which is full of words such as "must" and "use"."""
    chance, prose, functions = random.Random(turns), _sentences(root), _functions(root)
    chance.shuffle(prose)
    buried: list[list[str]] = [[] for _ in range(turns)]
    for rule in rules:
        stated, reversed_ = sorted(chance.sample(range(int(turns * _RULES_END)), 2))
        buried[stated].append(rule.text)
        buried[reversed_] += [rule.reversal] if rule.reversal else []
    exchanges = []
    for own in buried:
        path, name, line = chance.choice(functions)
        sentences = [chance.choice(_CHINESE_ASIDES).format(chance.choice(functions)[1].rpartition(".")[2])]
        while sum(map(len, sentences)) < USER_CHARACTERS / turns:
            sentences.append(prose.pop())
        for rule_text in own:
            sentences.insert(chance.randrange(1, len(sentences)), rule_text)
        question = f"{' '.join(sentences)}\n\n{chance.choice(_QUESTIONS).format(name)}"
        answer = f"`{name}` is at {path}:{line}. I have read it with the code around it, and its callers. " * 3
        exchanges.append(Exchange(question, {"path": path, "start_line": line, "end_line": line + 100}, answer))
    return exchanges


def _sentences(root: Path) -> list[str]:
    texts = (re.sub(r"(?s)```.*?```", "", file.read_text("utf-8")) for file in sorted(root.glob("docs/*.md")))
    paragraphs = (" ".join(p.split()) for text in texts for p in text.split("\n\n") if p[:1].isalpha())
    found = (s for p in paragraphs for s in re.split(r"(?<=\.) (?=[A-Z])", re.sub(r"\{\w+\}|`", "", p)))
    return list(dict.fromkeys(s for s in found if 20 < len(s) < 300 and s.endswith(".")))


def _functions(root: Path) -> list[tuple[str, str, int]]:
    return [
        (file.relative_to(root).as_posix(), f"{cls.name}.{method.name}", method.lineno)
        for file in sorted(root.glob("src/**/*.py"))
        for cls in ast.parse(file.read_bytes()).body
        if isinstance(cls, ast.ClassDef)
        for method in cls.body
        if isinstance(method, ast.FunctionDef) and not method.name.startswith("_")
    ]
