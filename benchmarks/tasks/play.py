"""Play the model behind a relay.

    play.py MAILBOX             prints the waiting request
    play.py MAILBOX 2           prints the second page of a long one
    play.py MAILBOX - < REPLY   sends a reply, and prints the next request

A reply is JSON: {"text": "...", "tools": [{"name": "...", "input": {...}}]}. Either key may be left out.
"""

import json
import sys
import time
from pathlib import Path

_PAGE_CHARACTERS = 28_000


def main(folder: Path, argument: str = "1") -> None:
    (folder / "joined").touch()
    number = len(list(folder.glob("reply-*"))) + 1
    if argument == "-":
        reply = json.loads(sys.stdin.read(), strict=False)
        if (
            not reply
            or reply.keys() - {"text", "tools"}
            or any(c.keys() != {"name", "input"} for c in reply.get("tools", ()))
        ):
            sys.exit(__doc__)
        (folder / "answer").write_text(json.dumps(reply), "utf-8")
        (folder / "answer").rename(folder / f"reply-{number}")
        number += 1
    request = folder / f"request-{number}"
    while not request.exists():
        if (folder / "closed").exists():
            print("[The conversation is over.]")
            return
        time.sleep(0.1)
    page = 1 if argument == "-" else int(argument)
    text = request.read_text("utf-8")
    print(text[(page - 1) * _PAGE_CHARACTERS : page * _PAGE_CHARACTERS])
    if len(text) > page * _PAGE_CHARACTERS:
        print(f"[The request goes on: read page {page + 1} before you reply.]")


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
