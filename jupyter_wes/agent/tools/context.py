"""What the tools of one turn share: which files they may see, who approves, and how much they may return."""

import os
import re
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeVar

from pathspec import GitIgnoreSpec

from jupyter_wes.agent.approvals import Approvals, Permissions
from jupyter_wes.agent.client import ModelClient
from jupyter_wes.agent.host import Host, Run
from jupyter_wes.base.errors import WesError
from jupyter_wes.base.threads import off_loop
from jupyter_wes.context.dropping import Dropped
from jupyter_wes.context.guidance import find_skills
from jupyter_wes.context.items import Item, Slice, Steering
from jupyter_wes.context.packing import STALE
from jupyter_wes.context.slicer import build_slice
from jupyter_wes.context.surroundings import missing_imports
from jupyter_wes.conversation.events import Proposal, ProposalKind, Work
from jupyter_wes.conversation.transcript import Conversation
from jupyter_wes.editing.changes import Change, is_latest
from jupyter_wes.editing.checking.checker import Checker
from jupyter_wes.editing.numbering import Numbering
from jupyter_wes.graph.model import is_test_path
from jupyter_wes.graph.overlay import open_live_graph
from jupyter_wes.graph.queries import open_graph
from jupyter_wes.graph.sources import Sources
from jupyter_wes.llm.messages import ToolCall
from jupyter_wes.llm.tokens import Count, shortened
from jupyter_wes.notebook.comparison.results import LastShown, with_last_shown
from jupyter_wes.notebook.live import NotebookView
from jupyter_wes.privacy.files import may_hold_secrets
from jupyter_wes.privacy.known import output_redactor
from jupyter_wes.privacy.redactor import Consent, Redactor
from jupyter_wes.syntax.document import Document, Part, UnreadableError, is_notebook, read_document
from jupyter_wes.syntax.extract import is_indexed
from jupyter_wes.syntax.file_kinds import holds_data
from jupyter_wes.workspace.files import Files
from jupyter_wes.workspace.root import Workspace

RESULT_TOKENS = 3000
LINE_CHARACTERS = 500
WHOLE_FILE_TOKENS = 100_000
_T = TypeVar("_T")


class ToolContext:
    def __init__(self, workspace: Workspace, client: ModelClient, conversation: Conversation, host: Host) -> None:
        self.workspace = workspace
        self.client = client
        self.conversation = conversation
        self.host = host
        self.files = FileAccess(workspace, host)
        self.approvals = Approvals(client.settings, conversation, host, Permissions(workspace))
        self.redactor = Redactor(workspace.home)
        self.limit = ResultLimit(client.count, client.budget.share(RESULT_TOKENS))
        self.skills = find_skills(workspace)
        self.checker = Checker(workspace)
        self.runs: dict[str, Run] = {}  # By id, the latest last.
        self.kept: list[Edit] | None = None  # Those that wait for a failed one to be mended. None before any edit.
        self.run_by_user: tuple[Part, ...] = ()  # The cells of the last "Accept and run".
        self.dropped = Dropped()
        self._may_ask = True
        if host.notebook:
            self.files.seen[host.notebook.path] = host.notebook.document

    def output_redactor(self, command: str = "") -> Redactor:
        """It reads the project's secret files, so it may block."""
        notebook = self.files.notebook_now()
        return output_redactor(
            self.workspace, [part.text for part in notebook.document.parts] if notebook else [], command
        )

    def for_sub_agent(self) -> "ToolContext":
        """What a sub-agent reads, the model has not seen. It cannot ask for a private file."""
        context = copy(self)
        context.files = replace(self.files, approved=set(), seen={}, numberings={})
        context._may_ask = False
        return context

    def slice(
        self, text: str, steering: Steering, earlier: Sequence[str] | None, sent: Sequence[Item], rules: str = ""
    ) -> Slice:
        """The code for a question, from the files as this turn has left them."""
        wanted = WHOLE_FILE_TOKENS if steering.mode == "files" else steering.budget or self.client.settings.budget
        room = self.client.budget.share(wanted)
        notebook = self.files.notebook_now()
        unsaved = {
            path: document
            for path, document in self.files.unsaved.items()
            if not (self.files.why_private(path) or self.files.withholds(path))
        }
        with open_live_graph(self.workspace, {}, self.host.imported) as graph:
            chosen = build_slice(
                graph,
                text,
                room,
                self.client.count,
                notebook,
                steering=steering,
                earlier=earlier,
                sent=sent,
                unsaved=unsaved,
                rules=rules,
                dropped=self.dropped,
            )
        omitted = (each for each in chosen.omitted if not (each.reason.startswith(STALE) and self._is_own(each.path)))
        return replace(chosen, omitted=tuple(omitted))

    def recall_drops(self) -> None:
        """For a turn that is taken up again, and so has its slice already."""
        transcript = self.conversation.transcript
        turn = transcript.turns[-1]
        if turn.steering.dropped and not self.dropped:
            self.slice(turn.question, turn.steering, transcript.seeds, ())

    def _is_own(self, path: str) -> bool:
        """Whether the model made the file's latest change. Told that it has changed, the model would read it again."""
        turns = (turn for turn in reversed(self.conversation.transcript.turns) if turn.counts)
        last = next((change for turn in turns for change in reversed(turn.changes) if change.path == path), None)
        if last is None or is_notebook(path):
            return False
        with suppress(WesError):
            document = self.files.unsaved.get(path) or read_document(self.workspace.locate(path))
            return is_latest(last, document.parts[0].text)
        return False

    def missing_imports(self, chosen: Slice) -> list[str]:
        """Of the user's notebook and the slice's files. Nothing is known of a kernel in another environment."""
        notebook = self.host.notebook
        if notebook and self.host.runner and not notebook.kernel:
            return []
        documents = {notebook.path: notebook.document} if notebook else {}
        with open_graph(self.workspace) as graph:
            paths = [*documents, *(item.path for item in chosen.items if item.confirmed)]
            missing = missing_imports(graph, Sources(graph, documents), paths, self.host.is_own_kernel)
        return [name for name in missing if not self.dropped.has_word(name)]

    def work_of(self, call: ToolCall) -> Work:
        return self.conversation.transcript.turns[-1].work[call.id]

    async def reading(self, call: ToolCall, read: Callable[[], _T]) -> _T:
        """Run `read` on a thread. If it meets a private file, ask the user, and run it again."""
        try:
            return await off_loop("tool", read)
        except PrivateFileError as private:
            if not self._may_ask:
                raise
            await self.approve_reading(call, private.path, private.why)
            return await off_loop("tool", read)

    async def approve_reading(self, call: ToolCall, path: str, why: str) -> None:
        note = f"It {why}. What is read would be sent to the model, and kept with this conversation."
        await self.approvals.approve(call, Proposal(ProposalKind.PRIVATE, f"Read {path}", path, note))
        self.files.approved.add(path)


class PrivateFileError(WesError):
    def __init__(self, path: str, why: str) -> None:
        super().__init__(f"{path} {why}, so it is not read.")
        self.path = path
        self.why = why


@dataclass(frozen=True)
class FileAccess:
    """The workspace's files as the model may see them, unsaved text included. Its methods may block."""

    workspace: Workspace
    host: Host
    approved: set[str] = field(default_factory=set)  # The private files that the user has let this turn read.
    seen: dict[str, Document] = field(default_factory=dict)  # Each file as the model last met it in this turn.
    edited: set[str] = field(default_factory=set)
    passed_over: set[str] = field(default_factory=set)  # By `paths`, as too many of a kind.
    unreadable: set[str] = field(default_factory=set)  # The folders that `paths` could not list.
    numberings: dict[str, Numbering] = field(default_factory=dict)

    def open(self, given: str) -> tuple[str, Document]:
        """A file's workspace path and its text. Raises `PrivateFileError` for one that needs approval."""
        unsaved = self.unsaved
        path = given if given in unsaved else self.path_of(given)
        if path not in unsaved and not (self.workspace.root / path).exists():
            raise WesError(f"There is no file {given}.")
        if path not in self.approved:
            if why := self.why_private(path):
                raise PrivateFileError(path, why)
            if self.withholds(path) and not (self.workspace.root / path).is_dir():
                raise PrivateFileError(path, "holds data")
        try:
            self.seen[path] = unsaved.get(path) or read_document(self.workspace.root / path)
        except UnreadableError as error:
            raise WesError(f"Cannot read {given}: {error}.") from error
        return path, self.seen[path]

    def paths(self, pattern: str | None) -> Iterator[str]:
        """The files that a tool may show, narrowed to a folder or a gitignore-style pattern."""
        names = (pattern or "").replace(os.sep, "/").removeprefix("./").split("/")
        # As far as it exists it is a path, so that `app/[room]` does not mean `app/r`.
        real = sum(os.path.lexists(self.workspace.root.joinpath(*names[:n])) for n in range(1, len(names) + 1))
        pattern = "/".join([*(re.sub(r"[\[\]*?!#]", r"\\\g<0>", name) for name in names[:real]), *names[real:]])
        try:
            wanted = GitIgnoreSpec.from_lines([pattern]) if pattern.strip("./") else None
        except ValueError as error:
            raise WesError(f"{pattern} is not a valid pattern.") from error
        files = Files(self.workspace)
        found = files.walk()
        self.passed_over.update(files.passed_over)
        self.unreadable.update(files.unreadable)
        for path, entry in found:
            if not entry.is_symlink() and not may_hold_secrets(path) and (not wanted or wanted.match_file(path)):
                yield path

    def documents(self, pattern: str, withheld: list[str]) -> Iterator[tuple[str, Document | None]]:
        """Those of `paths` that are no data: source first, then tests, then the rest. None if one cannot be read.

        The others are added to `withheld`.
        """
        unsaved = self.unsaved
        paths: list[str] = []
        for path in self.paths(pattern):
            (withheld if self.withholds(path) else paths).append(path)
        if pattern and not paths:
            if withheld:
                raise WesError(f"{pattern} is data, which is not searched. read asks the user for it.")
            raise WesError(f"No file that may be read is in {pattern}.")
        for path in sorted(paths, key=lambda path: (not is_indexed(path), is_test_path(path))):
            try:
                yield path, unsaved.get(path) or read_document(self.workspace.root / path)
            except UnreadableError:
                yield path, None

    def path_of(self, given: str) -> str:
        return self.workspace.locate(given).relative_to(self.workspace.root).as_posix()

    @property
    def unsaved(self) -> dict[str, Document]:
        """What is newer than its file. May ask the front end."""
        if self.host.editor and (live := self.host.editor.unsaved()) is not None:
            return live
        asked = self.host.notebook
        return {asked.path: asked.document} if asked and asked.path not in self.edited else {}

    def why_private(self, path: str) -> str | None:
        if may_hold_secrets(path):
            return "may hold secrets"
        return None if self.is_asked_in(path) or Files(self.workspace).includes(path) else "is ignored by the project"

    def withholds(self, path: str) -> bool:
        """A data file's rows are values, which go only by the user's choice."""
        return not self._consent.to_values and holds_data(self.workspace.root, path)

    @cached_property
    def _consent(self) -> Consent:
        return Consent(self.workspace.home)

    def is_asked_in(self, path: str) -> bool:
        return self.host.notebook is not None and path == self.host.notebook.path

    def notebook_now(self) -> NotebookView | None:
        """As it was asked about, unless this turn has changed it."""
        view = self.host.notebook
        if view and view.path in self.edited:
            document = self.seen.get(view.path, view.document)
            return replace(view, document=with_last_shown(document, self.unsaved_outputs(view.path, document)))
        return view

    def unsaved_outputs(self, path: str, document: Document) -> Mapping[int, LastShown]:
        return self.host.unsaved_outputs(document) if self.is_asked_in(path) else {}

    def notebook_path(self, given: str | None) -> str:
        """By default the notebook that the question came from, whichever tab is in front by now."""
        if given:
            return self.path_of(given)
        asked_in = self.host.notebook
        if asked_in is None or not is_notebook(asked_in.path):
            raise WesError("No notebook is known here. Give a path, or for a run, code.")
        path = self.path_of(self.host.notebook_path() or asked_in.path)
        self.seen.setdefault(path, self.seen.get(asked_in.path, asked_in.document))
        if asked_in.path in self.numberings:
            self.numberings.setdefault(path, replace(self.numberings[asked_in.path], path=path))
        return path

    def current_notebook(self, path: str) -> tuple[str, Document]:
        """Unlike `open`, it leaves the positions that the model knows as they are."""
        if self.host.editor and not self.why_private(path) and (live := self.host.editor.look(path)):
            return path, live
        return replace(self, seen={}).open(path)

    def start_reply(self) -> None:
        """The model has read all results so far, and has counted cells as they showed them."""
        self.numberings.clear()
        self.numberings.update(
            {path: Numbering.of(path, seen) for path, seen in self.seen.items() if is_notebook(path)}
        )

    def numbering(self, path: str, document: Document | None) -> Numbering:
        """That of the reply under way. `document` serves for a file that the turn has not met."""
        return self.numberings.get(path) or Numbering.of(path, self.seen.get(path, document))


@dataclass(frozen=True, eq=False)
class Edit:
    """What a call asks of one file.

    `propose` gives its changes for the file's text by then, and anything to tell the model of them. An edit that is
    sent again has the same `target`: for a replacement its old text, and for an addition its place and its new text,
    since several may go to one place. With `runs`, the cells that it adds are run.
    """

    path: str
    target: Hashable
    propose: Callable[[Document | None, Numbering], tuple[Sequence[Change], str]]
    runs: bool = False
    counted_in: Numbering | None = None  # If it names a cell. An edit that is kept may outlast that numbering.
    title: str = ""  # For a proposal that holds nothing else.


@dataclass(frozen=True)
class ResultLimit:
    """Keeps one result within `tokens`."""

    count: Count
    tokens: int

    def listing(self, rows: list[str], skip: int = 0) -> str:
        """The rows that fit, and how to read on. A tool that uses this takes the argument `skip`."""
        if skip and not 0 < skip < len(rows):
            raise WesError(f"Cannot skip {skip} rows: there are {len(rows)}.")
        kept = self.fitting(rows[skip:])
        end = skip + len(kept)
        return "\n".join(kept if end == len(rows) else [*kept, f"[{len(rows) - end:,} more; read on with skip={end}]"])

    def fitting(self, rows: list[str]) -> list[str]:
        """The first rows that fit in one result, each of a sane length."""
        kept: list[str] = []
        room = self.tokens
        for row in rows:
            if len(row) > LINE_CHARACTERS:
                row = f"{row[:LINE_CHARACTERS]} [{len(row) - LINE_CHARACTERS:,} more characters]"
            room -= self.count(row + "\n")
            if room < 0 and kept:
                break
            kept.append(row)
        return kept

    def wrapped(self, lines: list[str]) -> list[str]:
        """Rows that `fitting` leaves whole."""
        return [line[at : at + LINE_CHARACTERS] for line in lines for at in range(0, len(line) or 1, LINE_CHARACTERS)]

    def start_and_end(self, text: str) -> str:
        """Of an output, since that is where an error or a summary is."""
        if shortened(text, self.tokens, self.count) == text:
            return text
        head = shortened(text, self.tokens // 3, self.count)[:-1]
        length = len(shortened(text[::-1], self.tokens // 2, self.count)) - 1
        return f"{head}\n[… the middle of the output is cut …]\n{text[len(text) - length :]}"
