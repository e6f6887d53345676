"""Records where o200k_base cuts the lesson's texts. Run `wes tokenizer fetch` first."""

from importlib.metadata import version
from pathlib import Path

import click

from jupyter_wes.lessons.kit.counting import VOCABULARY, Tokenizer
from jupyter_wes.lessons.kit.recordings import Recording
from jupyter_wes.lessons.window.tokenizing import MYSTERY, RECORDING, TEXTS, tokens_in

_COMMAND = f"python -m jupyter_wes.lessons.window.record {RECORDING}.json"


@click.command(help=__doc__)
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def record(file: Path) -> None:
    if not Tokenizer.at_hand().is_exact:
        raise click.ClickException("The vocabulary is not on disk. Run `wes tokenizer fetch` first.")
    texts = (*TEXTS.values(), *MYSTERY.values())
    byte_lengths = {text: " ".join(str(len(token)) for token in tokens_in(text)) for text in texts}
    try:
        Recording.of_today(f"{VOCABULARY} in tiktoken {version('tiktoken')}", _COMMAND, byte_lengths).save(file)
    except OSError as error:
        raise click.FileError(str(file), error.strerror) from error


if __name__ == "__main__":
    record()
