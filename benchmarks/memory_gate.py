"""Both error rates of the memory's gate, beside detect-secrets alone.

Usage: memory_gate.py [--show]     --show prints each mistake.
"""

import ast
import base64
import random
import re
import string
import sys
import sysconfig
import uuid
from collections.abc import Iterator
from pathlib import Path

from jupyter_wes.memory.gate import hazard, refusal

CASES = Path(__file__).parent / "gate_cases"
_ALPHABETS = {
    "hex": "0123456789abcdef",
    "digits": string.digits,
    "letters": string.ascii_letters,
    "upper": string.ascii_uppercase + "234567",
    "random": string.ascii_letters + string.digits,
}
_WORDS = ("walrus", "orchard", "lantern", "pumpkin", "granite", "harbour", "monsoon", "saffron")


def cases(name: str) -> Iterator[tuple[str, str]]:
    """Each label with its text. Credentials are made up here, so that no file holds one."""
    chance, label = random.Random(name), ""
    for line in (CASES / f"{name}.txt").read_text("utf-8").splitlines():
        if heading := re.fullmatch(r"\[(\w+)\]", line):
            label = heading[1]
        elif label:
            yield label, re.sub(r"\{\{([\w:+]*)\}\}", lambda m: _made_up(m[1], chance), line.replace("\\n", "\n"))


def _made_up(what: str, chance: random.Random) -> str:
    kind, _, length = what.partition(":")
    word = chance.choice(_WORDS)
    if kind in _ALPHABETS:
        return "".join(chance.choices(_ALPHABETS[kind], k=int(length)))
    if kind == "password":
        number = chance.randrange(2, 2030)
        shapes = (f"{word}{number}", f"{word.title()}{number}!", f"{word.title()}_{number}", f"{word[:3]}#{number}Qz")
        return chance.choice([*shapes, _made_up("random:14", chance)])
    if kind == "jwt":
        parts = (b'{"alg":"HS256"}', b'{"sub":"1234567890"}', chance.randbytes(32))
        return ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)
    if kind.startswith("U+"):
        return chr(int(kind[2:], 16))
    return {"": "", "word": word, "uuid": str(uuid.UUID(bytes=chance.randbytes(16)))}[kind]


def docstring_sentences(initials: str) -> list[str]:
    """The standard library's sentences of four words or more, from the modules that start with these letters."""
    library = Path(sysconfig.get_path("stdlib"))
    found = set()
    for file in library.rglob("*.py"):
        parts = file.relative_to(library).parts
        if parts[0].lstrip("_")[0] in initials and {"site-packages", "test", "tests", "idle_test"}.isdisjoint(parts):
            for node in ast.walk(ast.parse(file.read_bytes())):
                if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
                    pieces = re.split(r"(?<=[.!?])\s+|\n\s*\n", ast.get_docstring(node) or "")
                    found |= {" ".join(p.split()) for p in pieces if 4 <= sum(map(str.isalpha, p.split())) <= 100}
    return sorted(found)


def detect_secrets_refuses(text: str) -> bool:
    """All its detectors, as it scans a line of a file. No filter is on, so nothing is verified over the network."""
    from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class
    from detect_secrets.plugins.high_entropy_strings import HighEntropyStringsPlugin

    detector_types: list[type] = list(get_mapping_from_secret_type_to_class().values())
    return any(
        not isinstance(detector, HighEntropyStringsPlugin)
        or detector.calculate_shannon_entropy(found) > detector.entropy_limit
        for detector in (kind() for kind in detector_types)
        for found in detector.analyze_string(text)
    )


def report(title: str, mistakes: list[str], total: int, peer: int | None = None) -> None:
    beside = "" if peer is None else f"   detect-secrets alone: {peer}"
    print(f"{title:<48}{len(mistakes):>4} of {total:<7,}{len(mistakes) / total:>7.2%}{beside}")
    if "--show" in sys.argv:
        print("".join(f"      {text!r}\n" for text in mistakes), end="")


def main() -> None:
    for name, initials in (("development", "abcdefghijkl"), ("held_out", "mnopqrstuvwxyz")):
        labelled = list(cases(name))
        for label in dict.fromkeys(label for label, _ in labelled):
            texts, is_fine = [text for kind, text in labelled if kind == label], label == "pass"
            wrong = [text for text in texts if bool(refusal(text)) == is_fine]
            peer = sum(detect_secrets_refuses(t) == is_fine for t in texts) if label in ("pass", "credential") else None
            report(f"{name}: {'wrongly refused' if is_fine else label + ' let through'}", wrong, len(texts), peer)
        sentences = docstring_sentences(initials)
        report(f"{name}: docstring sentences refused", [s for s in sentences if refusal(s)], len(sentences))
        near = [s for s in sentences if re.search(r"(?i)password|token|secret|\bkeys?\b|ignore", s)]
        report("  of those on keys, tokens, passwords, ignoring", [s for s in near if hazard(s)], len(near))


if __name__ == "__main__":
    main()
