"""What `label` makes of held-out examples: from few labels, and how honest its confidence is."""

import numpy as np

from cbir.learn.kernels import Floats
from cbir.learn.validation import Indices
from cbir.library.predict.rehearsal import Rehearsal, rehearse
from cbir.library.reports.examples import Annotated, halves
from cbir.library.reports.plots import BAND, figure, finish, lines, pen
from cbir.library.reports.report import Report, Table, column, mean, where

_PER_CLASS = (1, 2, 5, 10, 20)
# More draws, and more examples held out, give steadier curves. Time grows with both.
_DRAWS = 3
_MOST_ASKED = 300
_FEWEST_IN_A_BIN = 5  # the rate of fewer answers is noise
_FEWEST_TO_JUDGE = 100  # with fewer, even flawless confidence shows an error of 0.1
_VOTE, _SPREADING = "plain vote", "label spreading"
_MEASURES = "share of the vote", "confidence"


def few_labels(report: Report, data: Annotated) -> None:
    """Add the figure of accuracy against the number of labels."""
    pool, asked = _split(data)
    classes = data.validator.values[pool]
    members = [pool[classes == number] for number in np.unique(classes)]
    counts = [count for count in _PER_CLASS if count <= max(map(len, members))]
    random, rows = data.study.random(), []
    for draw in data.study.steps("Labelling from few examples", range(_DRAWS)):
        shuffled = [random.permutation(each) for each in members]
        for count in counts:
            known = np.sort(np.concatenate([each[:count] for each in shuffled]))
            for method in (_VOTE, _SPREADING):
                right = _rehearse(data, known, asked, spread=method == _SPREADING).right
                rows.append(
                    {
                        "method": method,
                        "per_class": count,
                        "labels": len(known),
                        "draw": draw,
                        "accuracy": 100 * right.mean(),
                    }
                )
    report.tables["learning"] = rows
    caption = (
        f"Accuracy on {len(asked)} held-out examples, in {data.settings.space}. A class with too "
        f"few labels gives all that it has. Means of {_DRAWS} random draws; {BAND}. "
        "Where the methods agree, as they do in pixels, one line hides the other."
    )
    with figure(report, "learning", caption) as axes:
        lines(axes, rows, "per_class", "accuracy", "method", band=True)
        finish(axes, "labels for each class", "accuracy (%)", log="x")
        axes.set_xticks(counts)
        axes.set_yticks([tick for tick in axes.get_yticks()[1:-1] if tick <= 100])
    for count in dict.fromkeys((counts[0], counts[-1])):
        voted = mean(rows, "accuracy", method=_VOTE, per_class=count)
        spread = mean(rows, "accuracy", method=_SPREADING, per_class=count)
        report.conclusions.append(
            f"With up to {count} labelled in each class, the plain vote gets {voted:.1f}% and "
            f"label spreading {spread:.1f}%."
        )


def reliability(report: Report, data: Annotated) -> None:
    """Add the reliability diagram: how often answers are right, against how sure they are."""
    known, asked = _split(data)
    answers = _rehearse(data, known, asked, spread=True)
    bins = 10 if len(asked) >= _FEWEST_TO_JUDGE else 5  # narrow bins of few answers show only noise
    rows = report.tables["reliability"] = [
        {"measure": measure} | row
        for measure, claimed in zip(_MEASURES, (answers.share, answers.confidence), strict=True)
        for row in binned(claimed, answers.right.astype(float), bins)
    ]
    caption = (
        f"How often {len(asked)} held-out examples are labelled rightly, from {len(known):,} "
        "others. Points below the diagonal claim too much. "
        f"A bin with fewer than {_FEWEST_IN_A_BIN} answers is hollow."
    )
    layout = {"sharex": True, "sharey": "row", "height_ratios": (3, 1), "size": (10, 6.4)}
    with figure(report, "reliability", caption, 2, 2, **layout) as panels:
        for number, measure in enumerate(_MEASURES):
            curve, counts, own = panels[number], panels[number + 2], where(rows, measure=measure)
            curve.plot((0, 100), (0, 100), "--", color="grey", lw=1, label="perfectly calibrated")
            trusted = [row for row in own if row["answers"] >= _FEWEST_IN_A_BIN]
            doubtful = [row for row in own if row not in trusted]
            faint = {"color": pen(number)["color"], "fillstyle": "none", "alpha": 0.5}
            curve.plot(column(doubtful, "claimed"), column(doubtful, "right"), "o", **faint)
            curve.plot(column(trusted, "claimed"), column(trusted, "right"), **pen(number))
            finish(curve, "", "answers that are right (%)", measure)
            bars = counts.bar(
                [(row["from"] + row["to"]) / 2 for row in own],
                column(own, "answers"),
                90 / bins,
                color=pen(number)["color"],
            )
            counts.bar_label(bars)
            counts.margins(y=0.3)
            counts.set_yticks([])
            finish(counts, f"{measure} (%)", "answers")
    of_share, of_confidence = (calibration_error(where(rows, measure=m)) for m in _MEASURES)
    report.conclusions.append(
        f"On {len(asked)} held-out examples, the expected calibration error is {of_share:.3f} for "
        f"the share of the vote, and {of_confidence:.3f} for the confidence."
        + (" So few make these mostly noise." if len(asked) < _FEWEST_TO_JUDGE else "")
    )


def binned(claimed: Floats, right: Floats, bins: int) -> Table:
    """Group answers into equal bins of `claimed`, in percent. Empty bins are left out."""
    places = (claimed * bins).astype(int).clip(0, bins - 1)
    return [
        {
            "from": 100 * place / bins,
            "to": 100 * (place + 1) / bins,
            "answers": int(np.sum(places == place)),
            "claimed": 100 * claimed[places == place].mean(),
            "right": 100 * right[places == place].mean(),
        }
        for place in np.unique(places).tolist()
    ]


def calibration_error(bins: Table) -> float:
    """Return the mean gap between claimed and right, over all the answers, from 0 to 1."""
    gaps = [abs(row["claimed"] - row["right"]) / 100 for row in bins]
    return float(np.average(gaps, weights=column(bins, "answers")))


def _split(data: Annotated) -> tuple[Indices, Indices]:
    """Return the examples that may be known, and those held out. Copies stay on one side."""
    family = data.validator.family
    trial = halves(family, data.study, data.validator.values)
    asked = data.study.random().permutation(trial.asked)[:_MOST_ASKED]
    return np.flatnonzero(~np.isin(family, family[asked])), np.sort(asked)


def _rehearse(data: Annotated, known: Indices, asked: Indices, *, spread: bool) -> Rehearsal:
    return rehearse(
        data.examples, data.chosen[known], data.chosen[asked], data.settings, spread=spread
    )
