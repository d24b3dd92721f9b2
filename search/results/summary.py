"""A search's result as one JSON document. Tables, MLflow and `Result` all show this."""

from typing import Any

from pairsmith.search.results.standings import Standing, standings
from pairsmith.search.state.history import BASELINES, History, Run

Summary = dict[str, Any]
UNCONFIRMED: dict[str, Any] = {
    **dict.fromkeys(("test_mcc", "test_score", "interval", "test_r2", "validation", "correlations")),
    "test_scores": {},
    "factor_mcc": {},
    "graph": None,
    "seeds": [],
}


def _trial(run: Run) -> dict[str, Any]:
    return {
        "number": run.number,
        "task": run.config.task,
        "constraint": run.config.constraint,
        "params": run.config.params,
        "state": run.state,
        "step": run.step,
        "score": run.score,
        "best_step": run.best and run.best.step,
        "seed": run.config.seed,
        "default": run.is_default,
        "seconds": round(run.seconds, 3),
        "error": run.error,
    }


def _pair(row: Standing, rank: int) -> dict[str, Any]:
    trial = row.trial
    return {
        "rank": rank if trial and not row.pair.supervised else None,
        "task": row.pair.task,
        "constraint": row.pair.constraint,
        "status": row.status,
        "supervised": row.pair.supervised,
        "params": trial.config.params if trial else {},
        "trial": trial and trial.number,
        "stop_step": trial and trial.best and trial.best.step,
        "cut_short": bool(trial and trial.state == "pruned"),
        "search_score": trial and trial.score,
        **(row.confirmed.summary() if row.confirmed else UNCONFIRMED),
        "trials": row.states.total() - row.states["running"],
        "states": {state: row.states[state] for state in ("complete", "pruned", "diverged", "failed")},
        "shared": row.shared and {"params": row.shared.trial.config.params, **row.shared.summary()},
    }


def summarise(history: History) -> Summary:
    plan = history.plan
    pairs = [_pair(row, rank) for rank, row in enumerate(standings(history), start=1)]
    baselines = history.runs.get(BASELINES)
    measured = (baselines and baselines.test) or {}
    confirmation = history.confirmed
    return {
        "best": pairs[0] if pairs[0]["rank"] else None,
        "pairs": pairs,
        "skipped": [pair.model_dump() for pair in plan.skipped],
        "floors": {name: scores[plan.headline] for name, scores in measured.get("floors", {}).items()},
        "floor_scores": measured.get("floors", {}),
        "ceiling": measured.get("ceiling"),
        "baselines_error": baselines and baselines.error,
        "headline": plan.headline,
        "protocol": "strict",
        "finished": history.finished,
        "confirm_seeds": confirmation.seeds if confirmation else 0,
        "lost_seeds": [
            {"task": run.config.task, "constraint": run.config.constraint, "trial": run.number, "state": run.state}
            for run in history.runs.values()
            if run.kind == "confirmation" and run.state in ("diverged", "failed")
        ],
        "confirmed_after": confirmation.trials if confirmation else 0,
        **plan.model_dump(
            mode="json",
            include={
                "metric",
                "allocation",
                "shared_setting",
                "seed",
                "steps",
                "data",
                "cautions",
                "versions",
            },
        ),
        "trials": [_trial(run) for run in history.trials if run.state != "running"],
    }
