"""The seven layers, on a throwaway memory."""

from jupyter_wes.base.errors import WesError
from jupyter_wes.context.slicer import build_slice
from jupyter_wes.graph.queries import open_graph
from jupyter_wes.lessons.forgetting.stage import count
from jupyter_wes.lessons.kit.scratch import scratch_folder, scratch_workspace
from jupyter_wes.lessons.kit.tables import Remark, Table
from jupyter_wes.memory.entries import LAYERS, Draft
from jupyter_wes.memory.environment import refresh_environment
from jupyter_wes.memory.gate import RefusedError
from jupyter_wes.memory.recall import recall, standing
from jupyter_wes.memory.store import Memories

_SLICE_TOKENS = 1000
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
_EXAMPLES = (
    Draft("Never write anything into data/raw."),
    Draft("I like the answer first and the code after it.", "about_me"),
    Draft("XGBoost was rejected: nobody could explain its scores.", "decisions"),
    Draft("New customers have no skipped weeks to divide by.", "experience", symbols=("features.py::build_features",)),
    Draft("Explored the tickets; late delivery is the commonest complaint.", "conversations"),
    Draft("Built a regression that beats the baseline.", "conversations"),
    Draft("Waiting for billing to send the dates of the price rise.", "working"),
)


class ScratchMemory:
    """Wes's real memory, for a made-up project. Code reads its environment; the other entries are examples."""

    def __init__(self) -> None:
        root = scratch_folder()
        for name, text in _FILES.items():
            (root / name).write_text(text, "utf-8")
        self._memories = Memories(scratch_workspace(root))
        with open_graph(self._memories.workspace) as graph:
            refresh_environment(self._memories, graph, in_kernel=False)
        for draft in _EXAMPLES:
            self._memories.add(draft)

    def remember(self, text: str, layer: str = "conventions") -> Remark:
        """As /remember does, through the gate."""
        if not isinstance(text, str):
            raise WesError("Give what to remember as text.")
        before = {memory.id: memory for memory in self._memories.entries()}
        try:
            memory = self._memories.add(Draft(text, layer))
        except RefusedError as refusal:
            return Remark(f"Refused. {refusal}")
        ended = before.keys() - {memory.id for memory in self._memories.entries()}
        verdict = "Already known" if memory.id in before else "Remembered"
        return Remark(
            f"{verdict} ({memory.layer}): {memory.text}" + "".join(f" It ends: {before[n].text}" for n in ended)
        )

    def texts(self) -> list[str]:
        return [memory.text for memory in self._memories.entries()]

    def sent_with(self, question: str) -> Table:
        """Every entry, and whether a new conversation that opens with `question` is sent it."""
        always = {memory.id for memory in standing(self._memories, count)}
        with open_graph(self._memories.workspace) as graph:
            symbols = build_slice(graph, question, _SLICE_TOKENS, count).seeds
        asked = {memory.id for memory in recall(self._memories, question, symbols, always, count)}
        when = dict.fromkeys(always, "at the start") | dict.fromkeys(asked, "for this question")
        entries = sorted(self._memories.entries(), key=lambda memory: (LAYERS.index(memory.layer), memory.id))
        rows = [(m.layer, _HOLDS[m.layer], m.text, when.get(m.id, "no")) for m in entries]
        caption = "Code read the environment from a made-up project; the other examples were written for the lesson."
        return Table(("Layer", "Holds", "Entry", "Sent"), rows, caption)
