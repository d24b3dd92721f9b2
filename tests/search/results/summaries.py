"""Summaries with given test scores."""

from functools import cache

from helpers import views_data

import pairsmith as ps
from pairsmith.search.results.estimate import Estimate
from pairsmith.search.results.summarising import give_places, summarise
from pairsmith.search.results.summary import Reference
from pairsmith.search.state.history import History
from pairsmith.search.state.planning import make_plan


@cache
def _empty():
    plan = make_plan(views_data(), ps.Space("masked", "none"))[0]
    return summarise(History({"plan": plan.model_dump(), "time": 0}))


def summary_of(scores, baseline=0.0, chance=None, **of_plan):
    """Return a summary whose pair (task, constraint) has `scores[task][constraint]` on its seeds."""
    empty, pairs, most = _empty(), [], len(scores[0][0])
    for task, row in enumerate(scores):
        for constraint, seeds in enumerate(row):
            fields = {"task": f"t{task}", "constraint": f"c{constraint}", "rank": len(pairs) + 1, "stop_step": 1}
            fields |= {
                "status": "confirmed",
                "dropped": len(seeds) < most,
                "estimate": Estimate(dict(enumerate(seeds))),
            }
            pairs.append(empty.pairs[0].model_copy(update=fields))
    give_places(pairs)
    pca = Reference(kind="baseline", name="pca", title="PCA", scores={"mcc": baseline}, score=baseline)
    plan = empty.plan.model_copy(update={"allocation": "equal", **of_plan})
    return empty.model_copy(
        update={"pairs": pairs, "plan": plan, "references": [pca], "chance": chance, "confirm_seeds": most}
    )
