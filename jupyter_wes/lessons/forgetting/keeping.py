"""What Wes keeps of a student's own words: those that compaction would pin, and those that go into memory."""

from typing import Any

from jupyter_wes import WesError
from jupyter_wes.lessons.forgetting.runs import BUDGET
from jupyter_wes.lessons.forgetting.script import SCRIPT
from jupyter_wes.lessons.kit.conversation import Sentence, pinning_of
from jupyter_wes.lessons.kit.counting import as_sent
from jupyter_wes.lessons.kit.display import Remark, Table
from jupyter_wes.lessons.kit.exercises import checked, expect, within
from jupyter_wes.lessons.kit.memory import Sent, ThrowawayMemory
from jupyter_wes.lessons.kit.project import ScratchProject

_LONGEST = 2000  # Characters.
_FILES = {
    "requirements.txt": "pandas==2.2.3\nscikit-learn==1.6.1\n",
    "features.py": "def build_features(orders):\n    return orders.groupby('id').size()\n",
}
_HOLDS = {
    "environment": "what the project runs on",
    "conventions": "its rules",
    "about_me": "your preferences",
    "decisions": "what was chosen or rejected",
    "experience": "lessons, tied to code",
    "conversations": "an account of each past one",
    "working": "open work, for a week",
}
# The text, its layer, and the symbols that it is tied to.
_EXAMPLES = (
    ("Never write anything into data/raw.", "conventions", ()),
    ("I like the answer first and the code after it.", "about_me", ()),
    ("XGBoost was rejected: nobody could explain its scores.", "decisions", ()),
    ("New customers have no skipped weeks to divide by.", "experience", ("features.py::build_features",)),
    ("Explored the tickets; late delivery is the commonest complaint.", "conversations", ()),
    ("Built a regression that beats the baseline.", "conversations", ()),
    ("Waiting for billing to send the dates of the price rise.", "working", ()),
)

# For the exercises.
_QUESTION = "What is the median amount of an order?"
_TWO_RULES = ("Always use polars", "Always use pandas")


def would_pin(*rules: str, turn: int = 4, budget: int = BUDGET) -> Table:
    """Tries each by itself."""
    rows = [
        (sentence.text, "pinned" if sentence.is_pinned else "dropped")
        for words in rules
        for sentence in _sentences(words, turn, budget)
    ]
    caption = f"Each was added to turn {turn} by itself, and turns 1 to {len(SCRIPT) - 1} were compacted."
    return Table(("Your words", "They are"), rows, caption)


def _sentences(words: str, turn: int, budget: int) -> list[Sentence]:
    """Had the user added `words` to that turn, and had all turns before the last then been compacted."""
    words = as_sent(words).strip() if isinstance(words, str) else ""
    if not 0 < len(words) <= _LONGEST:
        raise WesError(f"Give a rule as text, of 1 to {_LONGEST:,} characters.")
    questions = {exchange.number: exchange.user for exchange in SCRIPT[:-1]}
    turn = within("The turn", turn, 1, len(questions))
    return pinning_of(words, turn, questions, within("The budget", budget, 500, 100_000))


class ScratchMemory:
    """Wes's real memory, for a made-up project. Code reads its environment; the other entries are examples."""

    def __init__(self) -> None:
        self._memory = ThrowawayMemory(ScratchProject.with_files(_FILES))
        self._memory.read_environment()
        for text, layer, symbols in _EXAMPLES:
            self._memory.remember(text, layer, symbols)

    def remember(self, text: str, layer: str = "conventions") -> Remark:
        """As /remember does, through the gate."""
        if not isinstance(text, str):
            raise WesError("Give what to remember as text.")
        return Remark(self._memory.remember(text, layer))

    def texts(self) -> list[str]:
        return self._memory.texts()

    def sent_with(self, question: str) -> Table:
        """Every entry, and whether a new conversation that opens with `question` is sent it."""
        rows = [(entry.layer, _HOLDS[entry.layer], entry.text, entry.sent) for entry in self._memory.recall(question)]
        caption = "Code read the environment from a made-up project; the other examples were written for the lesson."
        return Table(("Layer", "Holds", "Entry", "Sent"), rows, caption)


def check_rewording(words: Any) -> Remark:
    def test(text: Any) -> str:
        expect(isinstance(text, str) and "cents" in text.casefold(), "Give a sentence, in quotes, that says cents.")
        memory = ThrowawayMemory(ScratchProject.with_files(_FILES))
        outcome = memory.remember(text, "experience")  # That layer is sent only with a question that needs it.
        expect(bool(memory.texts()), outcome)
        is_found = any(entry.sent == Sent.WITH_QUESTION for entry in memory.recall(_QUESTION))
        expect(is_found, "The question does not bring it. Wes looks for shared words, and knows no synonyms.")
        return "It shares a telling word with the question, and so is sent with it."

    return checked(words, test)


def check_prediction(standing: Any) -> Remark:
    def test(guess: Any) -> str:
        expect(type(guess) is int, "Give a whole number.")
        memory = ScratchMemory()
        for rule in _TWO_RULES:
            memory.remember(rule)
        left = [rule for rule in _TWO_RULES if rule in memory.texts()]
        expect(guess == len(left), "Code compares the two, not a model. What does it know about polars and pandas?")
        return f"Memory now holds: {'; '.join(left)}. Code sees a contradiction only in the wording."

    return checked(standing, test)
