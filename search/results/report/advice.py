"""What to do after a search, as commands."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from pairsmith.core._utils.errors import InputError, listing
from pairsmith.core.parts.ranges import Interval
from pairsmith.search.results.commands import rerun_command
from pairsmith.search.results.report import analysis
from pairsmith.search.results.summary import Summary
from pairsmith.search.results.wording import shell_path
from pairsmith.search.state.history import History
from pairsmith.search.state.plan import MOST_CONFIRM_SEEDS
from pairsmith.spaces.config import Config

USUAL_SEEDS = 5


def _wider(edge: analysis.Edge, config: Config) -> Interval | None:
    """Return the range widened tenfold or by its own width, or by less where the parameter's limits ask for that."""
    from pairsmith.spaces.pair import Pair  # brings in torch

    span, sign = edge.searched, 1 if edge.upper else -1
    try:
        param = Pair.named_in(config).declared().get(edge.key)
    except InputError:
        param = None  # The limits of a user's own part are not known here.
    for share in (1, 0.5, 0.25, 0.1):
        end = span.high if edge.upper else span.low
        end = (
            end * 10 ** (sign * share)
            if span.log
            else max(end + sign * share * (span.high - span.low), min(span.low, 0))
        )
        end = round(end) if isinstance(config.params[edge.key], int) else float(f"{end:.3g}")
        with suppress(InputError):
            if end not in span:
                wider = replace(span, high=end) if edge.upper else replace(span, low=end)
                if param:
                    param.checked(edge.key, wider)
                return wider
    return None


def _seeds(summary: Summary) -> tuple[str, int] | None:
    """Return why more fresh seeds would help, and how many to have."""
    if not summary.confirm_seeds:
        return "Retrain the finalists on fresh seeds, for test scores that you can report.", USUAL_SEEDS
    if summary.confirm_seeds == 1:
        return "One seed gives no interval. Add more.", USUAL_SEEDS
    tied = summary.tied_with_best
    if tied and summary.confirm_seeds < MOST_CONFIRM_SEEDS:
        more = min(max(2 * summary.confirm_seeds, USUAL_SEEDS), MOST_CONFIRM_SEEDS)
        return (
            f"The winner is tied with {listing(tied, 3)}. More seeds may tell them apart; no trial runs again.",
            more,
        )
    return None


def next_steps(history: History, summary: Summary) -> Iterator[tuple[str, str]]:
    """Yield each thing to do next, as a reason and a command."""
    plan, folder, best = history.plan, summary.folder, summary.best
    if not summary.finished:
        why = "Continue the search, unless it is still running. Add any --trials and --confirm-seeds that it had."
        yield why, rerun_command(summary)
    if not summary.finished or best is None or best.trial is None:
        return
    own_encoder = plan.pairs[0].encoder in plan.code
    command = f"pairsmith export {shell_path(folder)} --to best"
    yield (
        "Export the best model.",
        f"ps.Result({folder!r}, parts=[...]).best.export('best')" if own_encoder else command,
    )
    config = history.trials[best.trial].config
    edges = analysis.edges(history, summary)
    if wider := {edge.key: (str(edge.searched), str(new)) for edge in edges if (new := _wider(edge, config))}:
        why = f"A better {listing(wider)} may lie beyond what was searched. Look further"
        why += "." if plan.outdated else ", and keep these trials."
        yield why, rerun_command(summary, wider, beside="wider")
    if seeds := _seeds(summary):
        yield seeds[0], rerun_command(summary, trials=len(history.trials), confirm_seeds=seeds[1])
