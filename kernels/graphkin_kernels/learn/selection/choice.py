"""One fit: try the candidates, keep each target's best of each group, and blend those."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np

from graphkin_kernels.arrays import Floats, Ints
from graphkin_kernels.errors import GraphkinError
from graphkin_kernels.learn.blending import Blend
from graphkin_kernels.learn.model import Model, vocabulary_for
from graphkin_kernels.learn.predictors.base import KernelMachine, Predictor
from graphkin_kernels.learn.scheduling import Progress, run_all
from graphkin_kernels.learn.selection.outcomes import Outcome, try_candidate
from graphkin_kernels.learn.selection.planning import CHEAPER_FIT, make_plan, working_memory
from graphkin_kernels.learn.selection.validation import Validation
from graphkin_kernels.learn.settings import Fit
from graphkin_kernels.learn.support import Support
from graphkin_kernels.learn.targets import Scores, Targets, mean_score, mean_scores
from graphkin_kernels.learn.tasks import joint_name, output_slices
from graphkin_kernels.learn.training import Training
from graphkin_kernels.learn.trust.safeguards import OutOfFold, Safeguards
from graphkin_kernels.methods.base import Method
from graphkin_kernels.methods.wl.subtree import BlockedMethod
from graphkin_kernels.representations import Representation
from graphkin_kernels.runtime.blas import one_blas_thread
from graphkin_kernels.runtime.budget import Account

_MOST_VALIDATED = 50_000  # graphs; more would change no choice
_LEAST_SHARE = 0.02  # a member with less is not worth serving


@dataclass(frozen=True, eq=False)
class Choice:
    """The blend that predicts one target."""

    targets: Targets
    """Of the held-out rows, some of which may have no value."""
    members: list[Outcome]
    blend: Blend
    predictions: Floats
    """For the held-out rows, by predictors that did not learn from them."""

    @property
    def shares(self) -> dict[Outcome, float]:
        return dict(zip(self.members, self.blend.shares.tolist(), strict=True))


def train(
    training: Training, fit: Fit, warnings: list[str], progress: Progress, *, served: bool = True
) -> Model:
    """A model that is only to be scored, and not `served`, gets no domain or intervals."""
    training = training.validating_on(_MOST_VALIDATED)
    with one_blas_thread(), Account(work="this fit", cure=CHEAPER_FIT) as account:
        plan = make_plan(training, fit)
        candidates = [candidate for group in plan.groups for candidate in group]
        memory = working_memory(len(training.batch), fit)
        validations = Validation.of(training)
        work = partial(try_candidate, training, validations)
        results = iter(run_all(work, candidates, progress, memory))
        tried = [[next(results) for _ in group] for group in plan.groups]
        account.charge(0)  # which candidates met the limit depends on the threads, so none is kept
        refusals = [each for group in tried for each in group if isinstance(each, GraphkinError)]
        if refusals and (fit.method != "auto" or len(refusals) == len(candidates)):
            raise refusals[0]
        groups = [[each for each in group if isinstance(each, list)] for group in tried]
        choices, scores = [], []
        for at, validation in enumerate(validations):
            own = [[outcomes[at] for outcomes in group] for group in groups if group]
            choices.append(_choose(own, validation, fit))
            samples = range(1, len(validation.samples))
            again = (_choose(own, validation, fit, sample).predictions for sample in samples)
            scores.append(validation.fair_scores(choices[-1].predictions, again))

    warnings = warnings + plan.warnings + [f"not tried: {each.problem}" for each in refusals]
    if not training.holds_out:
        scores = [dict.fromkeys(each) for each in scores]
        warnings.append("there are too few graphs to hold any out, so the model has no score")
    weighted, batch = _kernel_weights(choices), training.batch
    report = _report(training, [each for group in groups for each in group], choices, scores)
    report["kernel_weights"] = [
        {"method": method.parameters, "weight": weight} for method, weight in weighted.items()
    ]
    report["warnings"] = warnings
    predictors, columns, weights = _served(choices)

    def embed(method: Method, rows: Ints) -> Representation:
        return training.workspace.represent(method, rows)

    model = Model(
        method=_main_method(weighted, fit),
        tasks=training.table.tasks,
        report=report,
        carried=batch.carried,
        widths=batch.widths,
        vocabulary=vocabulary_for(list(weighted), batch),
        support=Support.gather(predictors, batch, embed),
        predictors=predictors,
        columns=columns,
        weights=weights,
        bias=np.concatenate([choice.blend.bias for choice in choices]),
    )
    warnings += model.warnings(batch)
    if not served:
        return model
    scored = [OutOfFold([member.scores for member in c.members], c.blend) for c in choices]
    return replace(model, safeguards=Safeguards.fit(training, model.reads, scored))


def _choose(
    groups: list[list[Outcome]], validation: Validation, fit: Fit, sample: int = 0
) -> Choice:
    """By the graphs of one of the validation's samples; the model's is the first."""
    members = [max(group, key=lambda outcome: outcome.best[sample].merit) for group in groups]
    scores = np.array([member.best[sample].scores for member in members])
    if fit.combine == "mean":
        mean = validation.blend(scores.mean(axis=0)[None], sample)
        equal = np.full(len(members), 1 / len(members))
        blend = mean._replace(weights=mean.weights * equal, shares=equal)
    else:
        blend = validation.blend(scores, sample)
        useful = blend.shares >= min(_LEAST_SHARE, blend.shares.max())
        if not useful.all():
            members, scores = [members[at] for at in np.flatnonzero(useful)], scores[useful]
            blend = validation.blend(scores, sample)
    return Choice(validation.targets, members, blend, blend.predictions(scores, validation.targets))


def _served(choices: list[Choice]) -> tuple[tuple[Predictor, ...], tuple[Ints, ...], Floats]:
    """A model's predictors, columns and weights. Targets share what they can, to do it once."""
    slices = output_slices([choice.targets.task for choice in choices])
    outputs = np.arange(slices[-1].stop)
    shared: dict[Any, list[tuple[Outcome, slice, float]]] = {}
    for choice, own in zip(choices, slices, strict=True):
        for member, weight in zip(choice.members, choice.blend.weights.tolist(), strict=True):
            is_machine = isinstance(member.predictor, KernelMachine)
            key = member.candidate if is_machine else member.predictor
            shared.setdefault(key, []).append((member, own, weight))
    predictors, columns, weights = [], [], np.zeros((len(shared), len(outputs)))
    for row, uses in zip(weights, shared.values(), strict=True):
        for _, own, weight in uses:
            row[own] += weight
        first, machines = uses[0][0], {own.start: member.predictor for member, own, _ in uses}
        if first.joint or len(machines) == 1:
            predictors.append(first.predictor)
        else:
            predictors.append(KernelMachine.side_by_side(cast(Any, list(machines.values()))))
        used = np.unique(np.concatenate([outputs[own] for _, own, _ in uses]))
        columns.append(outputs if first.joint else used)
    return tuple(predictors), tuple(columns), weights


def _report(
    training: Training, tried: list[list[Outcome]], choices: list[Choice], scores: list[Scores]
) -> dict[str, Any]:
    """`tried` has each candidate's outcome for each target."""
    table, means = training.table, mean_scores(scores)
    shares = {member: share for choice in choices for member, share in choice.shares.items()}

    def summary(outcomes: list[Outcome]) -> dict[str, Any]:
        """The settings that the targets agree on, and their mean score."""
        first, *others = (outcome.summary["settings"].items() for outcome in outcomes)
        agreed = {key: value for key, value in first if all((key, value) in o for o in others)}
        score = mean_score(
            outcome.summary["score"]
            for outcome, column in zip(outcomes, table.columns, strict=True)
            if column.scoring == table.scoring
        )
        return outcomes[0].summary | {"settings": agreed, "score": score}

    report = {
        "task": joint_name(table.tasks),
        "graphs": len(training.rows),
        "scoring": table.scoring,
        "score": means[table.scoring],
        "scores": means,
        "choice": [
            summary(each) | {"weight": sum(shares.get(o, 0.0) for o in each) / len(choices)}
            for each in tried
            if not shares.keys().isdisjoint(each)
        ],
        "tried": list(map(summary, tried)),
    }
    targets = {
        column.task.key: {
            "task": column.task.name,
            "graphs": int(column.known[training.rows].sum()),
            "scoring": column.scoring,
            "score": own[column.scoring],
            "scores": own,
            "choice": [each.summary | {"weight": share} for each, share in choice.shares.items()],
        }
        for column, choice, own in zip(table.columns, choices, scores, strict=True)
        if column.task.key is not None
    }
    return report | ({"targets": targets} if targets else {})


def _main_method(weighted: dict[Method, float], fit: Fit) -> Method:
    """The method with the most weight. Its depths count together: one alone searches poorly."""
    totals: dict[Method, float] = {}
    for method, weight in weighted.items():
        was_split = fit.orthogonalize and isinstance(method, BlockedMethod)
        whole = method.changed(block=None) if was_split else method
        totals[whole] = totals.get(whole, 0.0) + weight
    return max(totals, key=totals.__getitem__)


def _kernel_weights(choices: list[Choice]) -> dict[Method, float]:
    """Each fitted method's weight in the model, over all targets, members and classes."""
    weights: dict[Method, float] = {}
    for choice in choices:
        for member, share in choice.shares.items():
            predictor = member.predictor
            for at, method in enumerate(predictor.methods):
                within = 1 / len(predictor.methods)
                if isinstance(predictor, KernelMachine):
                    within = predictor.kernel_weights[at].mean()
                weights[method] = weights.get(method, 0.0) + float(share * within) / len(choices)
    return weights
