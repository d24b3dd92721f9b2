"""A researcher's questions. To answer another, write a module here and give it a line in `ANSWERS`."""

from collections.abc import Callable
from dataclasses import dataclass

from pairsmith.search.results.answers import codes, effects, graph, scores, settings, sweeps
from pairsmith.search.results.markup import Document
from pairsmith.search.results.stored_search import StoredSearch


@dataclass(frozen=True)
class Answer:
    question: str
    #: Returns a table whose first sentence says what it shows here, or why it has no rows.
    of: Callable[[StoredSearch], Document]
    #: The columns that it has even without rows.
    columns: tuple[str, ...]


ANSWERS = {
    "effects": Answer("Did the constraint help the task?", effects.answer, effects.COLUMNS),
    "sweeps": Answer("How does the score move with a parameter?", sweeps.answer, sweeps.COLUMNS),
    "settings": Answer("What were each pair's best settings?", settings.answer, ("task", "constraint")),
    "codes": Answer("Which codes can I trust?", codes.answer, codes.COLUMNS),
    "graph": Answer("What causes what?", graph.answer, graph.COLUMNS),
    "scores": Answer("Was the choice good?", scores.answer, ("task", "constraint")),
}


def answered(search: StoredSearch) -> dict[str, Document]:
    """Return the answers that this search has, by name."""
    every = {name: answer.of(search) for name, answer in ANSWERS.items()}
    return {name: document for name, document in every.items() if document.records}
