"""The statistics behind a verdict: the decoder's and the controls' tests, overall and per pair of classes."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations

import numpy as np

from amanet.evaluation.chance import ALPHA, ChanceTest, pool_tests, run_chance_tests
from amanet.evaluation.controls import SubjectControls
from amanet.evaluation.correlation import Correlation, compute_correlation, pool_correlations
from amanet.evaluation.grouping import factorize_rows
from amanet.evaluation.regions import SENSORIMOTOR, group_channels, has_known_positions
from amanet.evaluation.scores import SubjectScores

# Significance levels that sum to 5%. More common confounds get a larger fraction.
CONFOUND_ALPHAS = {"eyes": 0.025, "muscles": 0.01, "before_cue": 0.01, "time": 0.005}
MIN_PROBABILITY = 1e-6  # limits the logits of an overconfident model

type Pair = tuple[str, str]


@dataclass(frozen=True)
class ControlResult:
    """The result of one control. If it could not run, `test` is None and `detail` gives the cause."""

    name: str
    detail: str
    test: ChanceTest | None = None
    exposure: bool | ChanceTest = True  # whether the decoder's input contains the confound
    # For two classes. The decoder's output is the one from its sensorimotor channels.
    correlation: Correlation | None = None  # of the control with the class
    residual: Correlation | None = None  # of the decoder with the class, given the control
    coupling: Correlation | None = None  # of the decoder with the control, given the class
    skip_note: str | None = None  # over subjects: why it ran for only some

    @property
    def alpha(self) -> float:
        return CONFOUND_ALPHAS.get(self.name, ALPHA)

    @property
    def significant(self) -> bool:
        if self.correlation is not None and self.name not in CONFOUND_ALPHAS:
            return self.correlation.is_significant
        return self.test is not None and self.test.is_significant(self.alpha)

    @property
    def exposed(self) -> bool:
        if isinstance(self.exposure, bool):
            return self.exposure
        return self.significant and self.exposure.is_significant(self.alpha)


@dataclass(frozen=True)
class Evidence:
    """The tests of one subject's predictions, or of the mean of several subjects."""

    test: ChanceTest
    n_trials: int
    n_independent: int
    blocked: bool  # whether the independent units are blocks
    controls: dict[str, ControlResult]
    # The fraction of the decoder's channels at sensorimotor sites; None if the positions are unknown.
    sensorimotor_fraction: float | None
    # Of the decoder's output with the class, after all other sites are ablated. For two classes.
    correlation: Correlation | None = None
    unablated_correlation: Correlation | None = None
    pairs: dict[Pair, Evidence] = field(default_factory=dict)  # for three or more classes


def collect_evidence(scores: SubjectScores, controls: SubjectControls, *, blocked: bool = False) -> Evidence:
    """Test one subject's predictions, and each pair of classes if there are more than two."""
    classes = np.unique(scores.labels).tolist()
    if len(scores.classes) == len(classes) == 2:
        return _test_pair(scores, controls, (classes[0], classes[1]), blocked)
    overall = _test_classes(scores, controls, np.arange(len(scores.labels)), None, scores.unit, blocked)
    pairs = {pair: _test_pair(scores, controls, pair, blocked) for pair in combinations(classes, 2)}
    return replace(overall, pairs=pairs)


def _test_pair(scores: SubjectScores, controls: SubjectControls, pair: Pair, blocked: bool) -> Evidence:
    rows = np.flatnonzero(np.isin(scores.labels, pair))
    is_second, run, unit = scores.labels[rows] == pair[1], scores.run[rows], scores.unit[rows]
    if len(rows) < len(scores.labels):
        # Classes that never share a run differ by their runs too, so such a run counts as one block.
        is_mixed = np.isin(run, np.intersect1d(run[is_second], run[~is_second]))
        unit, blocked = factorize_rows(np.where(is_mixed, unit, -1 - run)), blocked or not is_mixed.any()
    evidence = _test_classes(scores, controls, rows, pair, unit, blocked)
    n_units, index = evidence.n_independent, scores.index[rows]
    decoder, unablated = (
        _compute_margins(np.log(values[rows] + MIN_PROBABILITY), scores.classes, pair, scores.fold[rows])
        for values in (scores.sensorimotor_probabilities, scores.probabilities)
    )
    results = dict(evidence.controls)
    for name, control in controls.by_name.items():
        if control.outputs is not None:
            margins = _compute_margins(control.outputs[index], controls.classes, pair, controls.fold[index])
            results[name] = replace(
                results[name],
                correlation=compute_correlation(margins, is_second, n_units),
                residual=compute_correlation(decoder, is_second, n_units, given=margins),
                coupling=compute_correlation(decoder, margins, n_units, given=is_second),
            )
    return replace(
        evidence,
        controls=results,
        correlation=compute_correlation(decoder, is_second, n_units),
        unablated_correlation=compute_correlation(unablated, is_second, n_units),
    )


def _compute_margins(outputs: np.ndarray, classes: np.ndarray, pair: Pair, fold: np.ndarray) -> np.ndarray:
    """Return the second class's output minus the first's, standardized per fold to remove session shifts."""
    first, second = outputs[:, np.searchsorted(classes, pair)].T
    margins = second - first
    for members in (fold == index for index in np.unique(fold)):
        margins[members] = (margins[members] - margins[members].mean()) / (margins[members].std() + 1e-12)
    return margins


def _test_classes(
    scores: SubjectScores,
    controls: SubjectControls,
    rows: np.ndarray,
    pair: Pair | None,
    unit: np.ndarray,
    blocked: bool,
) -> Evidence:
    """Test the accuracies on `rows`, choosing between the classes of `pair` or among all."""

    def predict_labels(outputs: np.ndarray, classes: np.ndarray) -> np.ndarray:
        columns = np.arange(len(classes)) if pair is None else np.searchsorted(classes, pair)
        return classes[columns][outputs[:, columns].argmax(axis=1)]

    index = scores.index[rows]
    predictions = [predict_labels(scores.probabilities[rows], scores.classes)] + [
        predict_labels(outputs[index], controls.classes)
        for control in controls.by_name.values()
        for outputs in (control.outputs, control.exposure)
        if isinstance(outputs, np.ndarray)
    ]
    test, *tests = run_chance_tests(scores.labels[rows], predictions, unit, scores.run[rows], scores.subject)
    is_cross_validated = len(np.unique(controls.fold[index])) > 1
    remaining = (item.inflate_variance() if is_cross_validated else item for item in tests)
    results = {
        name: ControlResult(
            name,
            control.detail,
            None if control.outputs is None else next(remaining),
            next(remaining) if isinstance(control.exposure, np.ndarray) else control.exposure,
        )
        for name, control in controls.by_name.items()
    }
    fraction = None
    if len(scores.ch_names) and has_known_positions(scores.ch_names):
        fraction = len(group_channels(scores.ch_names)[SENSORIMOTOR]) / len(scores.ch_names)
    test = test.inflate_variance() if len(scores.split.folds) > 1 else test
    return Evidence(test, len(rows), len(np.unique(unit)), blocked, results, fraction)


def pool_evidence(by_subject: Sequence[Evidence], *, cross_subject: bool = False) -> Evidence:
    """Pool the subjects' evidence. With `cross_subject`, each subject trained the others' decoders."""
    test = pool_tests([item.test for item in by_subject])
    names = dict.fromkeys(name for item in by_subject for name in item.controls)
    fractions = [item.sensorimotor_fraction for item in by_subject if item.sensorimotor_fraction is not None]
    return Evidence(
        test.inflate_variance() if cross_subject else test,
        sum(item.n_trials for item in by_subject),
        sum(item.n_independent for item in by_subject),
        all(item.blocked for item in by_subject),
        {
            name: _pool_control([item.controls[name] for item in by_subject if name in item.controls])
            for name in names
        },
        float(np.mean(fractions)) if fractions else None,
        pool_correlations([item.correlation for item in by_subject]),
        pool_correlations([item.unablated_correlation for item in by_subject]),
        {
            pair: pool_evidence(
                [item.pairs[pair] for item in by_subject if pair in item.pairs], cross_subject=cross_subject
            )
            for pair in sorted({pair for item in by_subject for pair in item.pairs})
        },
    )


def _pool_control(results: Sequence[ControlResult]) -> ControlResult:
    """Pool a control over the subjects for which it ran."""
    if not (completed := [result for result in results if result.test is not None]):
        return results[0]
    exposure_tests = [result.exposure for result in completed if isinstance(result.exposure, ChanceTest)]
    causes = [result.detail for result in results if result.test is None]
    return replace(
        completed[0],
        test=pool_tests([result.test for result in results if result.test is not None]),
        exposure=pool_tests(exposure_tests) if exposure_tests else any(item.exposed for item in completed),
        correlation=pool_correlations([result.correlation for result in completed]),
        residual=pool_correlations([result.residual for result in completed]),
        coupling=pool_correlations([result.coupling for result in completed]),
        skip_note=f"For {len(causes)} of {len(results)} subjects: {causes[0]}" if causes else None,
    )
