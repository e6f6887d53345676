"""Measures the token estimator, and characters / 4, against true o200k_base counts.

    python benchmarks/token_estimate.py [--home FOLDER]

The estimator was fitted on none of these texts; the generated kinds share only their format with the
fitting set. Needs pip for JupyterLab's language packs, and npm unless the vocabulary is on disk.
"""

import argparse
import base64
import json
import random
import re
import statistics
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from pydoc_data.topics import topics

from jupyter_wes.llm import vocabulary
from jupyter_wes.llm.estimate import estimate_tokens
from jupyter_wes.llm.tokens import token_counter

TOLERANCE = 0.15
SAMPLE_LENGTH = 2000
SAMPLES_PER_KIND = 300
LANGUAGES = {"Chinese": "zh-CN", "Japanese": "ja-JP", "Korean": "ko-KR", "Russian": "ru-RU"}


def rebuild_vocabulary(home: Path) -> None:
    """js-tiktoken stores the same ranks as lines of a marker, a first rank and base64 tokens."""
    subprocess.run(["npm", "pack", "--silent", "js-tiktoken"], cwd=home, check=True, stdout=subprocess.PIPE)
    with tarfile.open(next(home.glob("js-tiktoken-*.tgz"))) as archive:
        member = archive.extractfile(f"package/dist/ranks/{vocabulary.NAME}.js")
        assert member is not None
        source = member.read().decode()
    table, _ = json.JSONDecoder().raw_decode(source, source.index("{"))
    lines: list[str] = []
    for row in table["bpe_ranks"].splitlines():
        _, first, *tokens = row.split()
        lines += (f"{token} {rank}\n" for rank, token in enumerate(tokens, int(first)))
    path = vocabulary.own_path(home)
    path.parent.mkdir()
    path.write_bytes("".join(lines).encode())


def translations(locale: str, folder: Path) -> list[str]:
    """The translated messages of a JupyterLab language pack, one text for each catalogue."""
    target = folder / locale
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-deps"]
    subprocess.run([*install, "--target", str(target), f"jupyterlab-language-pack-{locale}"], check=True)
    texts = []
    for path in sorted(target.rglob("LC_MESSAGES/*.json")):
        catalogue = json.loads(path.read_bytes())
        messages = (forms[-1] for key, forms in catalogue.items() if key and forms)
        texts.append("\n".join(message for message in messages if not message.isascii()))
    return texts


def table_row(rng: random.Random) -> str:
    day = f"20{rng.randrange(30):02}-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}"
    return f"{day} {rng.randrange(10**5):>8} {rng.gauss(0, 100):>12.4f} {rng.random():>8.2%}"


def held_out_texts(folder: Path) -> dict[str, list[str]]:
    rng = random.Random(0)
    stdlib = Path(sysconfig.get_path("stdlib"))
    schemas = Path(sysconfig.get_path("data"), "share", "jupyter", "lab", "schemas")
    return {
        "Python code": [path.read_text("utf-8") for path in sorted(stdlib.glob("*.py"))],
        "English": [topics[name] for name in sorted(topics)],
        "base64": [
            base64.b64encode(rng.randbytes(75_000)).decode(),
            base64.encodebytes(rng.randbytes(75_000)).decode(),
        ],
        **{language: translations(locale, folder) for language, locale in LANGUAGES.items()},
        "JSON": [path.read_text("utf-8") for path in sorted(schemas.rglob("*.json"))],
        "number table": ["\n".join(table_row(rng) for _ in range(2500))],
        "hex": [rng.randbytes(50_000).hex()],
    }


def cut_samples(texts: Iterable[str]) -> list[str]:
    window = re.compile(f".{{{SAMPLE_LENGTH // 4},{SAMPLE_LENGTH}}}", re.DOTALL)
    samples = [sample for text in texts for sample in window.findall(text)]
    return random.Random(0).sample(samples, min(len(samples), SAMPLES_PER_KIND))


def error_columns(guess: Callable[[str], float], samples: list[str], counts: list[int]) -> str:
    errors = [guess(sample) / count - 1 for sample, count in zip(samples, counts, strict=True)]
    within = statistics.mean(abs(error) <= TOLERANCE for error in errors)
    return f"{statistics.median(map(abs, errors)):.1%} | {max(errors, key=abs):+.1%} | {within:.1%}"


def report(texts: dict[str, list[str]], count: Callable[[str], int]) -> None:
    within = f"Within {TOLERANCE:.0%}"
    print(f"| Kind | Samples | Median error | Worst | {within} | Chars/4: median | Worst | {within} |")
    print("|---" * 8 + "|")
    everything: list[str] = []
    for kind, sources in texts.items():
        if samples := cut_samples(sources):
            counts = [count(sample) for sample in samples]
            ours = error_columns(estimate_tokens, samples, counts)
            naive = error_columns(lambda text: len(text) / 4, samples, counts)
            print(f"| {kind} | {len(samples)} | {ours} | {naive} |")
            everything += samples
    start = time.process_time()
    for sample in everything:
        estimate_tokens(sample)
    seconds = time.process_time() - start
    print(f"\nEstimator speed: {len(''.join(everything).encode()) / seconds / 1e6:.1f} MB/s")


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure the token estimator against o200k_base.")
    parser.add_argument("--home", type=Path, help="a folder with the vocabulary under tokenizer/")
    home: Path | None = parser.parse_args().home
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        counter = token_counter(home or folder)
        if not counter.exact:
            rebuild_vocabulary(folder)
            counter = token_counter(folder)
        if not counter.exact:
            sys.exit("The vocabulary rebuilt from js-tiktoken does not have the pinned SHA-256.")
        report(held_out_texts(folder), counter.count)


if __name__ == "__main__":
    main()
