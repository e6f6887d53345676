"""What a user sees of a state folder, through the commands."""

import json
from contextlib import chdir

from click.testing import CliRunner

from jupyter_wes.cli import main

STORED_QUESTION = "%wes explain `total`"
KEY = "sk-fixture-0123456789"


def wes(root, *arguments):
    with chdir(root):
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def as_json(root, *arguments):
    return json.loads(wes(root, *arguments, "--json"))


def stored_data(root):
    conversations = sorted(as_json(root, "conversations"), key=lambda each: each["id"])
    cost = as_json(root, "cost", "--by", "request")
    # A time is shown in the reader's zone, and the rows name the folder where the project was.
    rows = [{k: v for k, v in row.items() if k not in ("at", "title")} for row in cost["rows"]]
    return {
        "conversations": [{k: v for k, v in each.items() if k != "active"} for each in conversations],
        "memory": [
            {k: v for k, v in entry.items() if k != "tokens"}
            for entry in as_json(root, "memory", "list", "--history")
            if entry["layer"] != "environment"
        ],
        "ledger": {"cost": cost["cost"], "usage": cost["usage"], "incomplete": cost["incomplete"], "rows": rows},
    }
