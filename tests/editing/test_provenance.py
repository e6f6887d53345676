"""Seeded random work by a user after an edit. Each line and cell knows who wrote it, and Undo must agree or refuse."""

import random
from collections import Counter
from dataclasses import dataclass, replace

import pytest

from jupyter_wes.editing.applying import applied, replacement
from jupyter_wes.editing.changes import ConflictError
from jupyter_wes.editing.proposing import propose_insert
from jupyter_wes.editing.reversing import reversal
from jupyter_wes.syntax.document import Document, Part
from tests.editing.documents import NB, text, texts

SEEDS = 600
COMMON = ["epochs = 10", "epochs = 20", "rate = 0.1", "fit(model)", "save(model)", "log(loss)"]


@dataclass(frozen=True)
class Line:
    """`was` is what the line must turn back into, if Wes wrote it."""

    text: str
    was: tuple[str, ...] | None = None
    is_touched: bool = False


class Story:
    """Blocks of much the same lines, each under a heading of its own. Wes changes or adds one line."""

    def __init__(self, seed, heading, indent):
        self.chance = chance = random.Random(seed)
        self.heading = heading
        self.indent = indent
        self.count = 0
        self.blocks = [self.block() for _ in range(chance.randint(1, 4))]
        self.before = self.texts()
        self.own = chance.choice(self.blocks)
        index = chance.randrange(1, len(self.own))
        old = self.own[index].text
        new = indent + chance.choice([line for line in [*COMMON, "epochs = 25"] if indent + line != old])
        is_added = chance.random() < 0.3 and new != self.own[index - 1].text
        self.own[index : index + (not is_added)] = [Line(new, () if is_added else (old,))]
        self.after = self.texts()

    def fresh(self, pattern):
        self.count += 1
        return Line(pattern.format(f"n{self.count}"))

    def block(self):
        lines = [Line(self.indent + self.chance.choice(COMMON)) for _ in range(self.chance.randint(1, 4))]
        return [self.fresh(self.heading), *lines]

    def texts(self):
        return ["\n".join(line.text for line in block) for block in self.blocks]

    def expected(self):
        """None if Wes's line is no longer as it was written."""
        own = [line for block in self.blocks for line in block if line.was is not None]
        if not own or own[0].is_touched:
            return None
        undone = ([(line.text,) if line.was is None else line.was for line in block] for block in self.blocks)
        return ["\n".join(each for lines in block for each in lines) for block in undone]

    def work(self):
        chance, blocks = self.chance, self.blocks
        block = self.own if chance.random() < 0.5 else chance.choice(blocks)
        action = chance.choice(["copy", "copy", "value", "value", "own value", "add", "block", "move", "delete"])
        index = chance.randrange(1, len(block))
        if action == "own value":
            block = self.own
            index = next(n for n, line in enumerate(block) if line.was is not None)
        place = chance.randint(0, len(blocks))
        if action == "copy":
            blocks.insert(place, [self.fresh(self.heading), *(Line(line.text) for line in block[1:])])
        elif action.endswith("value"):
            self.count += 1
            name, is_set, _ = block[index].text.partition(" = ")
            edited = f"{name} = {100 + self.count}" if is_set else f"{name}  # {self.count}"
            block[index] = replace(block[index], text=edited, is_touched=True)
        elif action == "add":
            block.insert(index + chance.randint(0, 1), self.fresh(self.indent + "{}()"))
        elif action == "block":
            blocks.insert(place, self.block())
        elif action == "move" or len(blocks) > 1:
            rest = [each for each in blocks if each is not block]
            # To delete a block and keep its copy is to rename it, for all that the text tells.
            if action == "move" or block is not self.own:
                blocks[:] = rest[:place] + [block] * (action == "move") + rest[place:]


def outcome(change, today):
    try:
        back = reversal(today, change)
    except ConflictError:
        return None
    return texts(applied(today, back) if back else today)


@pytest.mark.parametrize(
    ("heading", "indent", "least_share"),
    [("def {}():", "    ", 0.9), ("[{}]", "", 0.9), ("# {}", "", 0.7)],
    ids=["functions", "sections", "a flat script"],
)
def test_only_the_line_that_wes_wrote_is_taken_back(heading, indent, least_share):
    def whole(blocks):
        return text("\n\n".join(blocks) + "\n")

    tally = Counter()
    for seed in range(SEEDS):
        story = Story(seed, heading, indent)
        before = whole(story.before)
        change = replacement("m.py", before, before.parts[0], texts(whole(story.after))[0])
        for _ in range(story.chance.randint(1, 4)):
            story.work()
        expected = story.expected()
        found = outcome(change, whole(story.texts()))
        assert found is None or found == texts(whole(expected or story.texts())), seed
        assert expected or not found, seed
        tally.update(possible=bool(expected), undone=bool(found))
    assert tally["undone"] >= least_share * tally["possible"] > SEEDS / 10


@pytest.mark.parametrize(("has_ids", "least_share"), [(True, 0.9), (False, 0.3)], ids=["with ids", "without"])
@pytest.mark.parametrize("is_inserted", [False, True], ids=["edited", "inserted"])
def test_only_the_cell_that_wes_changed_is_taken_back(has_ids, least_share, is_inserted):
    """A block is a cell, without its heading: so a copy is exact, and cells repeat."""
    tally = Counter()
    for seed in range(SEEDS):
        story = Story(seed, "{}", "")

        def notebook(blocks):
            split = [block.partition("\n") for block in blocks]
            parts = (Part(body, n, id=name if has_ids else None) for n, (name, _, body) in enumerate(split, 1))
            return Document(tuple(parts))

        index = next(n for n, block in enumerate(story.blocks) if block is story.own)
        cell = notebook(story.after).parts[index]
        if is_inserted:
            (change,) = propose_insert(NB, notebook(story.after[:index] + story.after[index + 1 :]), index, [cell.text])
            change = replace(change, cell_id=story.own[0].text)
        else:
            change = replacement(NB, notebook(story.before), notebook(story.before).parts[index], cell.text)
        for _ in range(story.chance.randint(1, 3)):
            story.work()
        today = notebook(story.texts())
        expected = story.expected() and texts(notebook(story.expected()))
        if is_inserted:
            own = next(part for part, block in zip(today.parts, story.blocks, strict=True) if block is story.own)
            expected = [part.text for part in today.parts if part != own] if own.text == cell.text else None
        found = outcome(change, today)
        if is_inserted and found == texts(today) and len(story.blocks) < len(story.after):
            continue  # One of two equal cells is gone, and it may as well be Wes's.
        assert found is None or found == expected, seed
        tally.update(possible=expected is not None, undone=found is not None)
    assert tally["undone"] >= least_share * tally["possible"] > SEEDS / 10
