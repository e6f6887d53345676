"""Brings conversations, memory and the ledger along when a project's root changes, or a notebook moves.

A project that only moves needs none of this, since it keeps its state folder (`workspace/identity.py`).
"""

import os
import shutil
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from posixpath import dirname, join, normpath, relpath

from jupyter_wes.base.errors import WesError
from jupyter_wes.conversation.ledger import Ledger
from jupyter_wes.conversation.merging import Translation, all_locked, conversations_of, copy_conversations
from jupyter_wes.conversation.store import ConversationStore
from jupyter_wes.editing.moved_files import FileIds
from jupyter_wes.memory import transfer
from jupyter_wes.workspace.identity import EMPTIED, follow_folder
from jupyter_wes.workspace.marks import Mark
from jupyter_wes.workspace.offers import Arrival, Kind, Offer, Surroundings
from jupyter_wes.workspace.platforms import real_place
from jupyter_wes.workspace.records import editing_record, record_of
from jupyter_wes.workspace.root import Workspace, wes_home
from jupyter_wes.workspace.storage import holding


def bring_what_is_clear(workspace: Workspace, start: Path) -> None:
    with _moving(workspace):
        around = Surroundings(workspace, start)  # Another process may have been first.
        if offer := around.clear_offer:
            _bring(workspace, offer)
            around = Surroundings(workspace, start)
        for arrival in around.arrivals():
            _receive(workspace, arrival)


def bring(workspace: Workspace, offer: Offer) -> str:
    """On the user's word. Returns what to tell them."""
    with _moving(workspace):
        if not offer.source.state.is_dir():
            raise WesError(f"The history of {offer.source.root} is no longer there.")
        refused = _bring(workspace, offer)
    what = "memory" if offer.kind == Kind.ORIGIN else "conversations and memory"
    done = "Copied" if offer.kind in (Kind.COPIED, Kind.ORIGIN) else "Moved"
    return "\n".join([f"{done} the {what} of {offer.source.root} here.", *(f"Left out: {each}" for each in refused)])


def decline(workspace: Workspace, offers: list[Offer]) -> None:
    with editing_record(workspace) as record:
        record.declined = sorted({*record.declined, *(offer.source.key for offer in offers)})


def follow_move(old: Path, new: Path) -> None:
    """Jupyter has renamed a file or a folder."""
    if not new.exists() or (old.exists() and not old.samefile(new)):
        return
    if new.is_dir() and not new.is_symlink():
        follow_folder(wes_home(), real_place(old.parent) / old.name, real_place(new))
    workspace = Workspace.find(new.parent)
    if Workspace.find(next(folder for folder in old.parents if folder.is_dir())) == workspace:
        with suppress(ValueError):  # It is a link to a folder outside.
            _rename(workspace, workspace.former(old), workspace.relative(new))
    elif new.suffix == ".ipynb":
        bring_what_is_clear(Workspace.find(new), new.parent)


def follow_deletion(gone: Path) -> None:
    """It can no longer be told whether that was a notebook or a folder, or neither."""
    if gone.parent.is_dir() and not os.path.lexists(gone):
        workspace = Workspace.find(gone.parent)
        _release(workspace, workspace.relative(gone))


def _moving(workspace: Workspace) -> AbstractContextManager[None]:
    return holding(workspace.home / "moving.lock")


def _bring(workspace: Workspace, offer: Offer) -> tuple[str, ...]:
    """Returns why memory entries were refused. The source goes last, so that a kill loses nothing.

    What was always allowed stays behind: it was allowed for another folder.
    """
    source = offer.source.workspace
    prefix = offer.folder.relative_to(workspace.root).as_posix()

    def rebased(path: str) -> str:
        return normpath(join(prefix, path))

    if offer.kind == Kind.ORIGIN:
        _, refused = transfer.merge(source, workspace, lambda path: _from(source.root / path, workspace))
        decline(workspace, [offer])
        return refused
    store = ConversationStore(source)
    with all_locked(store, conversations_of(store)):
        if record_of(workspace).has_history:
            ids, refused = transfer.merge(source, workspace, rebased)
            translation = Translation(rebased, ids)
        else:
            transfer.copy_whole(source, workspace, rebased)
            translation = Translation(rebased, None)
            refused = ()
        copy_conversations(store, ConversationStore(workspace), translation)
        if offer.kind != Kind.COPIED:
            Ledger(workspace).take_over(source)
            FileIds(workspace).take_over(source)
            with editing_record(workspace) as record:
                record.notebooks = {rebased(name): m for name, m in offer.source.notebooks.items()} | record.notebooks
                record.joined = sorted({*record.joined, *map(rebased, [".", *offer.source.joined])} - {"."})
                record.former_roots.append(str(source.root))
                record.declined = sorted({*record.declined, *offer.source.declined} - {workspace.key})
                record.is_remade |= source.root == workspace.root and offer.source.folder != EMPTIED
    if offer.kind == Kind.COPIED or refused:
        decline(workspace, [offer])
    else:
        shutil.rmtree(offer.source.state, ignore_errors=True)  # A copy left behind would outlive forgetting.
    return refused


def _receive(workspace: Workspace, arrival: Arrival) -> None:
    source = arrival.source.workspace
    if source.key == workspace.key:
        Workspace.find(workspace.root / arrival.new)  # Joins its folder, while the old name still shows why.
        _rename(workspace, arrival.old, arrival.new)
        return

    def rebased(path: str) -> str:
        if path == arrival.old:
            return arrival.new
        beside = normpath(join(dirname(arrival.new), relpath(f"/{path}", f"/{dirname(arrival.old)}")))
        has_come_too = not os.path.lexists(source.root / path) and os.path.lexists(workspace.root / beside)
        return beside if has_come_too else _from(source.root / path, workspace)

    store = ConversationStore(source)
    conversations = conversations_of(store, arrival.old)
    with all_locked(store, conversations):
        copy_conversations(store, ConversationStore(workspace), Translation(rebased, {}), arrival.old)
        Ledger(workspace).take_over(source, conversations)
        FileIds(workspace).take_over(source)
    for conversation in conversations:
        store.delete(conversation)
    _release(source, arrival.old)
    if conversations and transfer.entry_count(source):
        with editing_record(workspace) as record:
            record.origins = sorted({*record.origins, source.key})


def _from(file: Path, workspace: Workspace) -> str:
    """A file that stayed outside gets a path that no tool, and no Undo, accepts."""
    try:
        return Path(os.path.relpath(file, workspace.root)).as_posix()
    except ValueError:  # It is on another drive.
        return file.as_posix()


def _rename(workspace: Workspace, old: str, new: str) -> None:
    ConversationStore(workspace).follow_rename(old, new)

    def renamed(path: str) -> str:
        return new + path.removeprefix(old) if _is_at_or_under(path, old) else path

    with editing_record(workspace) as record:
        record.notebooks = {renamed(name): mark for name, mark in record.notebooks.items()} | record.notebooks
        _forget_notebooks(record.notebooks, old)


def _release(workspace: Workspace, path: str) -> None:
    ConversationStore(workspace).release(path)
    with editing_record(workspace) as record:
        _forget_notebooks(record.notebooks, path)


def _forget_notebooks(notebooks: dict[str, Mark], path: str) -> None:
    for name in [name for name in notebooks if _is_at_or_under(name, path)]:
        del notebooks[name]


def _is_at_or_under(path: str, other: str) -> bool:
    return f"{path}/".startswith(f"{other}/")
