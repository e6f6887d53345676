"""Makes the lesson's recording from the configured model. It is saved after each round, so its rounds are whole."""

import argparse
import sys

from jupyter_wes import WesError
from jupyter_wes.lessons.needle.live import COMMAND, MAX_OUTPUT, ROUNDS, agreed, measure, new_file, plan, save


def main(arguments: list[str]) -> str | None:
    """Returns what went wrong."""
    parser = argparse.ArgumentParser(COMMAND, description=__doc__)
    parser.add_argument("file", help="a new file for the recording, as JSON")
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    parser.add_argument("--lengths", type=int, nargs="+", help="in tokens (default: three that fit the window)")
    parser.add_argument("--max-output", type=int, default=MAX_OUTPUT, help="tokens for each answer, thinking included")
    parser.add_argument("--source", help="the model, its quantisation and its server, for the label")
    parser.add_argument("--yes", action="store_true", help="send the requests without asking")
    options = parser.parse_args(arguments)
    try:
        file = new_file(options.file)
        planned = plan(options.rounds, options.lengths, options.max_output)
    except WesError as error:
        return str(error)
    print(planned, flush=True)
    if not (options.yes or agreed()):
        return "Nothing was sent."
    return measure(planned, lambda results: save(planned, results, file, options.source)).stopped or None


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
