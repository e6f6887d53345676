"""Whether Wes's compaction would pin a sentence of the student's."""

from jupyter_wes.agent.record import Bounds
from jupyter_wes.base.errors import WesError
from jupyter_wes.base.text import clean_text
from jupyter_wes.context.pinned import Sentence, UsersWords, Weight, sentences_of
from jupyter_wes.lessons.forgetting.runs import BUDGET
from jupyter_wes.lessons.forgetting.script import SCRIPT
from jupyter_wes.lessons.forgetting.showing import within
from jupyter_wes.lessons.forgetting.stage import count
from jupyter_wes.lessons.kit.tables import Table

READ_AS = {
    Weight.RULE: "a rule",
    Weight.DIRECTIVE: "a direction",
    Weight.PLAIN: "a statement",
    Weight.QUESTION: "a question",
    Weight.PASTED: "pasted code or a log",
}
_LONGEST = 2000  # Characters.


def pinned_sentences(words: str, turn: int, budget: int) -> dict[Sentence, bool]:
    """Had the user added `words` to that turn, and had all turns before the last then been compacted."""
    if not isinstance(words, str) or not 0 < len(words := clean_text(words).strip()) <= _LONGEST:
        raise WesError(f"Give a rule as text, of 1 to {_LONGEST:,} characters.")
    messages = {exchange.number: exchange.user for exchange in SCRIPT[:-1]}
    before = messages[within("The turn", turn, 1, len(messages))]
    messages[turn] = f"{before}\n\n{words}"
    pinned = UsersWords(messages).pinned(Bounds.within(within("The budget", budget, 500, 100_000)).pinned, count).text
    return {s: s.text in pinned for s in sentences_of(turn, messages[turn]) if s.start > len(before)}


def would_pin(*rules: str, turn: int = 4, budget: int = BUDGET) -> Table:
    """Tries each by itself."""
    rows = [
        (sentence.text, READ_AS[sentence.weight], "pinned" if is_pinned else "dropped")
        for words in rules
        for sentence, is_pinned in pinned_sentences(words, turn, budget).items()
    ]
    caption = f"Each was added to turn {turn} by itself, and turns 1 to {len(SCRIPT) - 1} were compacted."
    return Table(("Your words", "Wes reads them as", "They are"), rows, caption)
