"""The slice for a question, beside the whole files that its items come from.

Usage: slice_size.py PROJECT QUESTION
"""

import sys

from jupyter_wes import Assistant
from jupyter_wes.llm.tokens import token_counter
from jupyter_wes.workspace.root import wes_home


def main(project: str, question: str) -> None:
    wes, counter = Assistant(project), token_counter(wes_home())
    chosen = wes.context(question)
    files = {item.path for item in chosen.items}
    whole = sum(counter.count((wes.root / path).read_text("utf-8")) for path in files)
    print(f"slice: {len(chosen.items)} items, {chosen.tokens:,} tokens ({'counted' if counter.exact else 'estimated'})")
    print(f"whole files: {len(files)} files, {whole:,} tokens, {whole / chosen.tokens:.1f} times the slice")


if __name__ == "__main__":
    main(*sys.argv[1:])
