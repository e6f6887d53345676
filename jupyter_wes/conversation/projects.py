"""Opens a project with its history, and puts the one question where it is not clear whose a history is.

Every look-up passes through here, so the databases load only when there is something to move.
"""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from jupyter_wes.base.errors import WesError
from jupyter_wes.workspace.identity import is_in_place
from jupyter_wes.workspace.offers import Kind, Offer, Surroundings
from jupyter_wes.workspace.records import all_records
from jupyter_wes.workspace.root import Workspace, folder_of

_STAY_APART = "With an empty .wes.toml, a folder inside is a project of its own again, with its history."
_MISUSE = "It takes bring, bring FOLDER, fresh, or nothing."


@dataclass(frozen=True)
class Question:
    """`facts` has a sentence for each of the offers."""

    offers: list[Offer]
    facts: list[str]
    text: str

    def with_answers(self, command: str) -> str:
        """`command` is how /project is typed in that front end."""
        choice = " FOLDER" if self.needs_a_choice else ""
        one = f", `{command} bring FOLDER` for one" if len(self.offers) > 1 and not choice else ""
        answers = f"`{command} bring{choice}` for yes{one}, or `{command} fresh` for no."
        return "\n".join([*self.facts, f"{self.text} Type {answers}"])

    @property
    def needs_a_choice(self) -> bool:
        """A project may hold several others, but it can be only one."""
        return len(self.offers) > 1 and any(offer.kind != Kind.INSIDE for offer in self.offers)


def open_project(start: Path) -> Workspace:
    workspace = Workspace.find(start)
    folder = folder_of(start)
    around = Surroundings(workspace, folder)
    if around.clear_offer or around.arrivals():
        from jupyter_wes.conversation.moves import bring_what_is_clear

        with suppress(WesError):  # A turn is under way there, or the disk is full. The next look tries again.
            bring_what_is_clear(workspace, folder)
    return workspace


def open_question(workspace: Workspace) -> Question | None:
    around = Surroundings(workspace)
    if not around.offers:
        return None
    kinds = {offer.kind for offer in around.offers}
    if kinds == {Kind.ORIGIN}:
        text = "Copy that memory here?"
    else:
        text = f"{'Copy' if kinds == {Kind.COPIED} else 'Bring'} those conversations and memory here?"
    if around.own.has_history:
        text += " They would be merged with this project’s own."
    elif len(around.offers) > 1 and kinds == {Kind.INSIDE}:
        text += " The memories would be merged."
    return Question(around.offers, [_fact(offer, workspace) for offer in around.offers], text)


def answer(workspace: Workspace, words: str, command: str) -> str:
    """What /project does. Returns what to tell the user."""
    from jupyter_wes.conversation import moves

    verb, _, folder = words.strip().partition(" ")
    if verb not in ("", "bring", "fresh") or (folder and verb != "bring"):
        raise WesError(f"{command} does not know “{words.strip()}”. {_MISUSE}")
    question = open_question(workspace)
    offers = question.offers if question else []
    if not verb:
        return "\n".join(
            [f"This project is {workspace.root}.", *([question.with_answers(command)] if question else [])]
        )
    if folder:
        chosen = [_offer_of(workspace, offers, folder.strip())]
    elif question is None:
        raise WesError(f"No history waits for an answer here. `{command} bring FOLDER` fetches that of any folder.")
    elif verb == "fresh":
        moves.decline(workspace, offers)
        advice = f" {_STAY_APART}" if any(offer.kind == Kind.INSIDE for offer in offers) else ""
        return f"This project keeps to its own history. `{command} bring FOLDER` can still fetch another.{advice}"
    elif question.needs_a_choice:
        raise WesError(question.with_answers(command))
    else:
        chosen = offers
    outcome = "\n".join(moves.bring(workspace, offer) for offer in chosen)
    if any(offer.kind in (Kind.MOVED, Kind.COPIED) for offer in chosen):
        moves.decline(workspace, [offer for offer in offers if not offer.is_clear])
    return outcome


def _offer_of(workspace: Workspace, offers: list[Offer], folder: str) -> Offer:
    """The user may also name a folder that was not offered, or was declined."""
    given = Path(folder).expanduser()
    places = {given, given.resolve(), (workspace.root / given).resolve()}
    if offered := [offer for offer in offers if offer.source.root in places]:
        return offered[0]
    others = [record for record in all_records(workspace.home, *places) if record.key != workspace.key]
    found = [record for record in others if record.root in places and record.has_history]
    if not found:
        raise WesError(f"No history is stored for {folder}, other than this project’s.")
    record = max(found, key=lambda record: record.last_used)
    if not is_in_place(record):
        return Offer(record, Kind.MOVED, workspace.root)
    if record.root.is_relative_to(workspace.root):
        is_part = Workspace.find(record.root) == workspace
        return Offer(record, Kind.INSIDE if is_part else Kind.COPIED, record.root)
    return Offer(record, Kind.COPIED, workspace.root)


def _fact(offer: Offer, workspace: Workspace) -> str:
    root = offer.source.root
    match offer.kind:
        case Kind.INSIDE:
            return f"{root} has a history of its own, and is now part of this project."
        case Kind.COPIED:
            return f"This looks like a copy of {root}, which has a history."
        case Kind.ORIGIN if root in workspace.root.parents:
            return f"Files here were part of {root}, whose memory stayed there."
        case Kind.ORIGIN:
            return f"A notebook has come here from {root}, whose memory stayed there."
        case Kind.MOVED if root == workspace.root:
            return f"An earlier folder at {root} has left a history, and may be this project."
    return f"{root} is gone and has left a history. It may be this project."
