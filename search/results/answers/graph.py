"""The edges among the codes, for the best pair that learns a graph."""

from dataclasses import dataclass

import numpy as np

from pairsmith.core._utils.errors import listing
from pairsmith.search.results.answers.codes import factor_names, other_seeds
from pairsmith.search.results.markup import Document, Table
from pairsmith.search.results.stored_search import StoredSearch
from pairsmith.search.results.summary import PairRow
from pairsmith.search.results.wording import counted

COLUMNS = ("cause", "effect", "lag", "strength", "seeds_agreeing", "seeds", "cause_factor", "effect_factor")
#: A seed has an edge if that is at least this share as strong as its strongest.
PRESENT = 0.25


@dataclass(frozen=True)
class Edge:
    cause: int
    effect: int
    lag: int
    #: The mean over the seeds, and how many of them have the edge.
    strength: float
    agreeing: int


@dataclass(frozen=True)
class Graph:
    pair: PairRow
    seeds: int
    #: Every possible edge, the strongest first.
    edges: list[Edge]

    @property
    def agreed(self) -> list[Edge]:
        """The edges that most seeds have."""
        return [edge for edge in self.edges if edge.agreeing > self.seeds / 2]

    def name(self, code: int) -> str:
        factor = factor_names(self.pair).get(code)
        return f"{code} ({factor})" if factor else str(code)


def graph_of(search: StoredSearch) -> Graph | None:
    """Return the seeds' graphs as one, in the numbering of the exported seed's codes."""
    pair = next((row for row in search.summary.pairs if row.graph), None)
    if pair is None:
        return None
    graphs = [np.array(pair.graph)]
    count = graphs[0].shape[1]
    for other in other_seeds(search.history, pair):
        # Codes beyond the scored ones, such as those of style, have no match.
        order = [*other.matched, *range(len(other.matched), count)]
        graphs.append(np.array((other.run.test or {})["graph"])[:, order][:, :, order])
    strengths = np.mean(graphs, axis=0)
    agreeing = np.sum([(each > 0) & (each >= PRESENT * each.max()) for each in graphs], axis=0)
    edges = [
        Edge(cause, effect, lag, float(strength), int(agreeing[lag, cause, effect]))
        for (lag, cause, effect), strength in np.ndenumerate(strengths)
        if lag or cause != effect
    ]
    return Graph(pair, len(graphs), sorted(edges, key=lambda edge: -edge.strength))


def answer(search: StoredSearch) -> Document:
    graph, table = graph_of(search), Table(["Cause", "Effect", "Lag", "Strength", "Seeds that agree"], [])
    if graph is None:
        return Document(table, [], ["No retrained pair learns a graph. On time data, mechanism-sparsity does."])
    factors, records = factor_names(graph.pair), []
    for edge in graph.edges:
        values = *vars(edge).values(), graph.seeds, factors.get(edge.cause), factors.get(edge.effect)
        records.append(dict(zip(COLUMNS, values, strict=True)) | graph.pair.model_dump(include={"task", "constraint"}))
        if edge.agreeing:
            ends = graph.name(edge.cause), graph.name(edge.effect)
            table.rows.append([*ends, str(edge.lag), f"{edge.strength:.2f}", f"{edge.agreeing} of {graph.seeds}"])
    table.footnotes = [
        f"Strength is the mean over the seeds. A seed has an edge that is at least {PRESENT:.0%} as strong as its "
        "strongest. Within a step, at lag 0, the data may not settle an edge's direction."
    ]
    between = [edge for edge in graph.agreed if edge.cause != edge.effect]
    finding = f"{graph.pair.label} has {counted(len(between), 'edge')} between codes "
    finding += f"on most of its {graph.seeds} seeds" if graph.seeds > 1 else "on its one seed"
    if between:
        finding += ": " + listing((f"{edge.cause} → {edge.effect} at lag {edge.lag}" for edge in between), 4)
    return Document(table, records, [f"{finding}."])
