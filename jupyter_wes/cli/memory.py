"""`wes memory`. The store loads inside the commands, so that other commands start without it."""

import sys
from dataclasses import asdict
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import click

from jupyter_wes.base.errors import WesError
from jupyter_wes.cli.printing import IndexProgress, json_option, print_json, print_result, say
from jupyter_wes.memory.entries import LAYERS, Draft, Layer, Memory, Written
from jupyter_wes.workspace.root import Workspace

if TYPE_CHECKING:
    from jupyter_wes.memory.store import Memories

_layer_option = click.option("--layer", type=click.Choice(LAYERS), metavar="LAYER", help=f"{', '.join(LAYERS)}.")
_id_argument = click.argument("id", type=int)


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def memory(context: click.Context, as_json: bool) -> None:
    """Show and change what is remembered about this workspace."""
    if context.invoked_subcommand is None:
        context.invoke(list_entries, as_json=as_json)
    elif as_json:
        context.default_map = {context.invoked_subcommand: {"as_json": True}}


@memory.command("list")
@_layer_option
@click.option("--search", metavar="TEXT", help="Only the entries with these words.")
@click.option("--history", is_flag=True, help="Superseded and expired entries too.")
@json_option
def list_entries(layer: str | None, search: str | None, history: bool, as_json: bool) -> None:
    """List the entries, layer by layer."""
    memories = _memories()
    _refresh(memories)
    found = sorted(memories.entries(layer, search, history=history), key=lambda m: (LAYERS.index(m.layer), m.id))
    tokens = _tokens(memories, found)
    if as_json:
        print_json([asdict(entry) | {"tokens": tokens[entry.id]} for entry in found])
    elif found:
        _print_entries(found, tokens)
    else:
        say("No entry matches." if layer or search else "Nothing is remembered yet. Try: wes memory add TEXT")


@memory.command()
@click.argument("text")
@_layer_option
@click.option("--pin", is_flag=True, help="Put it first in every new conversation.")
@json_option
def add(text: str, layer: str | None, pin: bool, as_json: bool) -> None:
    """Remember TEXT, by default among the conventions."""
    memories = _memories()
    before = [entry.id for entry in memories.entries()]
    entry = memories.add(Draft(text, Layer(layer or Layer.CONVENTIONS), pinned=pin))
    replaced = [old for old in memories.by_ids(before).values() if old.superseded_by == entry.id]
    lines = [f"{'Already remembered' if entry.id in before else 'Remembered'} as {entry.id} in {entry.layer}."]
    lines += [f"It supersedes {old.id}: {old.text}" for old in replaced]
    _report(memories, entry, "\n".join(lines), as_json)


@memory.command()
@_id_argument
@click.argument("text", required=False)
@_layer_option
@json_option
def edit(id: int, text: str | None, layer: str | None, as_json: bool) -> None:
    """Change an entry's TEXT, its layer, or both."""
    if text is None and layer is None:
        raise click.UsageError("Give the new TEXT, a --layer, or both.")
    memories = _memories()
    entry = memories.edit(id, memories.get(id).text if text is None else text, layer)
    _report(memories, entry, f"Changed {id} in {entry.layer}.", as_json)


@memory.command()
@_id_argument
@json_option
def pin(id: int, as_json: bool) -> None:
    """Put an entry first in every new conversation."""
    memories = _memories()
    _report(memories, memories.pin(id, True), f"Pinned {id}.", as_json)


@memory.command()
@_id_argument
@json_option
def unpin(id: int, as_json: bool) -> None:
    """Let an entry take its chance with the others."""
    memories = _memories()
    _report(memories, memories.pin(id, False), f"Unpinned {id}.", as_json)


@memory.command()
@_id_argument
@json_option
def forget(id: int, as_json: bool) -> None:
    """Delete an entry and its history for good."""
    from jupyter_wes.conversation.store import ConversationStore

    gone = ConversationStore(_memories().workspace).forget_memory(id)
    history = ", ".join(str(other) for other in gone if other != id)
    text = f"Forgot {id}, and its history: {history}." if history else f"Forgot {id}."
    print_result(text, {"forgotten": gone}, as_json)


@memory.command()
@click.argument("file", default="-", type=click.Path(dir_okay=False, allow_dash=True, path_type=Path))
@json_option
def export(file: Path, as_json: bool) -> None:
    """Write the memory as JSON to FILE, or print it."""
    from jupyter_wes.memory.transfer import export_text
    from jupyter_wes.workspace.config_files import write_private

    text = export_text(_memories())
    if str(file) == "-":
        click.echo(text.encode(), nl=False)
        return
    if file.exists() and not file.is_file():
        raise WesError(f"{file} is not a regular file. Leave FILE out to print the export.")
    write_private(file, text)
    print_result(f"Exported to {file}.", {"file": str(file)}, as_json)


@memory.command("import")
@click.argument("file", type=click.File("rb"))
@json_option
def import_file(file: BinaryIO, as_json: bool) -> None:
    """Add the entries of an exported FILE."""
    from jupyter_wes.memory.transfer import MAX_BYTES, import_text

    _report_written(import_text(_memories(), file.read(MAX_BYTES + 1)), as_json)


@memory.command()
@click.argument("old_folder", required=False)
@json_option
def adopt(old_folder: str | None, as_json: bool) -> None:
    """Take over the memory of a moved or renamed project. Without OLD_FOLDER, list the folders that are gone."""
    from jupyter_wes.memory import transfer

    workspace = _memories().workspace
    if old_folder is not None:
        _report_written(transfer.adopt(workspace, old_folder), as_json)
        return
    found = transfer.orphans(workspace)
    if as_json:
        print_json([asdict(orphan) for orphan in found])
    elif found:
        say("These folders are gone. Take one's memory with: wes memory adopt OLD_FOLDER")
        for orphan in found:
            say(f"  {orphan.root}  ({orphan.entries:,} {'entry' if orphan.entries == 1 else 'entries'})")
    else:
        say("No moved or renamed project has left its memory behind.")


def _memories() -> "Memories":
    from jupyter_wes.memory.store import Memories

    return Memories(Workspace.find(Path()))


def _refresh(memories: "Memories") -> None:
    """Only entries tied to code need the index, and they are listed even if it cannot be built."""
    from jupyter_wes.graph.indexer import Index
    from jupyter_wes.graph.queries import open_graph
    from jupyter_wes.memory.store import refresh_stale

    if any(entry.symbols for entry in memories.entries(history=True)):
        try:
            with IndexProgress() as progress:
                Index.of(memories.workspace).update(progress.update)
            with open_graph(memories.workspace) as graph:
                refresh_stale(memories, graph)
        except WesError as error:
            say(f"Lessons were not compared with the code. {error}", err=True)


def _tokens(memories: "Memories", entries: list[Memory]) -> dict[int, int]:
    from jupyter_wes.llm.tokens import token_counter

    count = token_counter(memories.workspace.home).count
    return {entry.id: count(entry.block) for entry in entries}


def _print_entries(entries: list[Memory], tokens: dict[int, int]) -> None:
    width = max(len(str(entry.id)) for entry in entries)
    for layer, in_layer in groupby(entries, key=lambda entry: entry.layer):
        say(layer)
        for entry in in_layer:
            text = entry.text.replace("\n", "\n" + " " * (width + 4))
            say(f"  {entry.id:>{width}}  {text}  ({', '.join(_notes(entry))}; {tokens[entry.id]:,} tokens)")


def _notes(entry: Memory) -> list[str]:
    notes = {
        entry.source: True,
        "pinned": entry.pinned,
        f"about {' '.join(entry.symbols)}": entry.symbols,
        "stale": entry.stale,
        f"until {(entry.expires or '')[:10]}": entry.expires and not entry.pinned,
        f"superseded by {entry.superseded_by}": entry.superseded_by,
    }
    return [note for note, applies in notes.items() if applies]


def _report(memories: "Memories", entry: Memory, message: str, as_json: bool) -> None:
    if as_json:
        print_json(asdict(entry) | {"tokens": _tokens(memories, [entry])[entry.id]})
    else:
        say(message)


def _report_written(written: Written, as_json: bool) -> None:
    if as_json:
        print_json(asdict(written))
    else:
        for reason in written.refused:
            say(reason, err=True)
        say(
            f"{len(written.added):,} added, {len(written.merged):,} already known, "
            f"{len(written.superseded):,} superseded, {len(written.refused):,} refused."
        )
    if written.refused and not written.added and not written.merged:
        sys.exit(1)
