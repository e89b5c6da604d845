"""How well a vote labels this library."""

import math
import warnings
from dataclasses import replace
from typing import get_args

import numpy as np
from matplotlib.colors import ListedColormap
from sklearn.decomposition import PCA
from sklearn.metrics import confusion_matrix, euclidean_distances
from sklearn.svm import SVC

from cbir.learn.kernels import neighbour_weights
from cbir.learn.lvq import fit_prototypes
from cbir.learn.settings import Kernel, Settings
from cbir.learn.vote import Classes, Votes, vote
from cbir.library.reports.examples import Annotated, halves, nearest_points
from cbir.library.reports.held_out import few_labels, reliability
from cbir.library.reports.plots import COLOURS, figure, finish, lines, pen, tag
from cbir.library.reports.report import Report, Table, column, where
from cbir.library.reports.study import Study

_COUNTS = (1, 3, 5, 7, 9, 13, 17, 23, 31)
# The most labels in a figure. More show rarer labels, but crowd it until it cannot be read.
_MOST_IN_MATRIX = 20
_MOST_IN_REGIONS = 6
_HELD_OUT = "held-out accuracy (%)"
_VOTE, _SVM = "Gaussian vote of all examples", "RBF SVM, C = 10"


def make(study: Study) -> Report:
    data = Annotated(study, "label", every_space=True)
    report = Report("labels", "Labelling", settings=data.describe("label"))
    votes, _ = data.validator.votes(data.settings, data.validator.everyone)
    _errors(report, data)
    few_labels(report, data)
    reliability(report, data)
    _confusion(report, data, votes)
    _mistakes(report, data, votes)
    _prototypes(report, data)
    _svm(report, data)
    _regions(report, data)
    return report


def _errors(report: Report, data: Annotated) -> None:
    validator, rows = data.validator, []
    counts = [k for k in _COUNTS if k < len(validator.values)]
    for space in validator.spaces:
        for kernel in get_args(Kernel):
            for k in counts:
                settings = replace(data.settings_in(space), kernel=kernel, k=k)
                wrong = validator.votes(settings, validator.everyone)[0].winners != validator.values
                rows.append({"space": space, "kernel": kernel, "k": k, "error": 100 * wrong.mean()})
    report.tables["errors"] = rows
    caption = "Leave-one-out error against k. Each panel has its own scale."
    # Four panels in a row would be too narrow to read.
    grid = (2, 2) if len(validator.spaces) == 4 else (len(validator.spaces), 1)
    with figure(report, "errors", caption, *grid, legend_title="kernel") as panels:
        for axes, space in zip(panels, validator.spaces, strict=True):
            lines(axes, where(rows, space=space), "k", "error", "kernel")
            finish(axes, "k (neighbours)", "error (%)", space)
    for space in validator.spaces:
        best = min(where(rows, space=space), key=lambda row: row["error"])
        report.conclusions.append(
            f"In {space}, the least leave-one-out error is {best['error']:.1f}%, at "
            f"k={best['k']} with the {best['kernel']} kernel."
        )


def _commonest(classes: Classes, most: int) -> Classes:
    counts = np.bincount(classes)
    return np.sort(np.argsort(-counts, kind="stable")[: min(most, np.count_nonzero(counts))])


def _confusion(report: Report, data: Annotated, votes: Votes) -> None:
    truth, names = data.validator.values, data.examples.labels
    pairs, counts = np.unique(np.column_stack([truth, votes.winners]), axis=0, return_counts=True)
    rows = report.tables["confusion"] = [
        {"given": names[given], "predicted": names[predicted], "images": int(count)}
        for (given, predicted), count in zip(pairs, counts, strict=True)
    ]
    shown = _commonest(truth, _MOST_IN_MATRIX)
    matrix = confusion_matrix(truth, votes.winners, labels=shown)
    caption = "The leave-one-out confusion matrix" + (
        f", for the {len(shown)} commonest labels." if len(shown) < len(names) else "."
    )
    with figure(report, "confusion", caption, size=(10, 9)) as axes:
        axes.figure.colorbar(axes.imshow(matrix, cmap="Blues"), label="images", shrink=0.7)
        labels = [tag(names[number]) for number in shown]
        axes.set_xticks(range(len(shown)), labels, rotation=45, ha="right", rotation_mode="anchor")
        axes.set_yticks(range(len(shown)), labels)
        axes.set(xlabel="predicted label", ylabel="given label")
        axes.grid(False)
        for y, x in np.argwhere(matrix):
            colour = "white" if matrix[y, x] > matrix.max() / 2 else "black"
            axes.text(x, y, matrix[y, x], ha="center", va="center", color=colour, fontsize=11)
    wrong = [row for row in rows if row["given"] != row["predicted"]]
    if wrong:
        worst = max(wrong, key=lambda row: row["images"])
        report.conclusions.append(
            f'The commonest mistake is "{worst["given"]}" taken for "{worst["predicted"]}": '
            f"{worst['images']} of "
            f"{sum(row['images'] for row in wrong)} mistakes."
        )


def _mistakes(report: Report, data: Annotated, votes: Votes) -> None:
    wrong = np.flatnonzero(votes.winners != data.validator.values)
    worst = wrong[np.argsort(-votes.share[wrong], kind="stable")]
    if not len(worst):
        report.conclusions.append("The vote made no mistakes, so there are none to show.")
        return
    examples = data.examples
    rows = report.tables["mistakes"] = [
        {
            "path": examples.paths[data.chosen[place]],
            "given": examples.values[data.chosen[place]],
            "predicted": examples.labels[votes.winners[place]],
            "share": votes.share[place],
        }
        for place in worst
    ]
    images = examples.images(data.chosen[worst[:12]])
    height = math.ceil(len(images) / 4)
    caption = "The mistakes that won the greatest share of the vote."
    with figure(report, "mistakes", caption, 4, height, size=(11, 2.8 * height)) as panels:
        for axes in panels:
            axes.set_axis_off()
        for axes, image, row in zip(panels, images, rows, strict=False):
            axes.imshow(image)
            given = f"{tag(row['path'].name)}\n{tag(row['given'])}"
            taken = f"taken for {tag(row['predicted'], 14)} ({row['share']:.0%})"
            axes.set_title(f"{given}\n{taken}", fontsize=12)


def _prototypes(report: Report, data: Annotated) -> None:
    classes = data.validator.values
    trial = halves(data.validator.family, data.study, classes)
    known, asked = data.points[trial.known], data.points[trial.asked]

    def accuracy(points: np.ndarray, owners: Classes) -> float:
        winners = owners[nearest_points(asked, points, 1)[0][:, 0]]
        return 100 * float(np.mean(winners == classes[trial.asked]))

    rows: Table = []
    everyone = accuracy(known, classes[trial.known])
    for count in data.study.steps("Fitting prototypes", (1, 2, 4, 8, 16)):
        lvq = accuracy(*fit_prototypes(known, classes[trial.known], count, data.study.seed))
        rows.append({"method": "LVQ prototypes", "per_class": count, "accuracy": lvq})
        rows.append({"method": "1-NN on all examples", "per_class": count, "accuracy": everyone})
    report.tables["prototypes"] = rows
    with figure(report, "prototypes", "The nearest prototype against the nearest example.") as axes:
        lines(axes, rows, "per_class", "accuracy", "method")
        finish(axes, "prototypes for each class", _HELD_OUT, log="x")
        axes.set_xticks(column(rows, "per_class"))
    best = max(where(rows, method="LVQ prototypes"), key=lambda row: row["accuracy"])
    report.conclusions.append(
        f"LVQ is best with {best['per_class']} for each class, at {best['accuracy']:.1f}%; 1-NN "
        f"on all examples gets {everyone:.1f}%."
    )


def _svm(report: Report, data: Annotated) -> None:
    classes = data.validator.values
    trial = halves(data.validator.family, data.study, classes)
    known, truth = classes[trial.known], classes[trial.asked]
    if len(np.unique(known)) < 2:
        report.conclusions.append("Half of the examples hold only one label, so no SVM was fitted.")
        return
    squares = euclidean_distances(data.points, data.points[trial.known], squared=True).astype(float)
    order = squares[trial.asked].argsort(axis=1)
    distances = np.sqrt(np.take_along_axis(squares[trial.asked], order, 1))
    rows: Table = []
    for share in data.study.steps("Fitting SVMs", (0.05, 0.1, 0.2, 0.4, 0.8, 1.6)):
        width = share * max(float(np.median(distances)), 1e-9)
        kernel = np.exp(-squares / (2 * width**2))
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # of rare labels
            machine = SVC(C=10, kernel="precomputed").fit(kernel[trial.known], known)
        votes = vote(known[order], neighbour_weights(distances, Settings(width=width)))
        predictions = {_VOTE: votes.winners, _SVM: machine.predict(kernel[trial.asked])}
        for method, winners in predictions.items():
            rows.append(
                {
                    "method": method,
                    "share": share,
                    "width": width,
                    "accuracy": 100 * np.mean(winners == truth),
                }
            )
    report.tables["svm"] = rows
    caption = "The Gaussian vote is an RBF SVM whose coefficients are all 1; the SVM learns them."
    with figure(report, "svm", caption) as axes:
        lines(axes, rows, "share", "accuracy", "method")
        finish(axes, "kernel width (share of the median distance)", _HELD_OUT, log="x")
    voted = max(column(where(rows, method=_VOTE), "accuracy"))
    learned = max(column(where(rows, method=_SVM), "accuracy"))
    report.conclusions.append(
        f"Each at its best width, the Gaussian vote gets {voted:.1f}% and the RBF "
        f"SVM {learned:.1f}%."
    )


def _regions(report: Report, data: Annotated) -> None:
    shown = _commonest(data.validator.values, _MOST_IN_REGIONS)
    eligible = np.flatnonzero(np.isin(data.validator.values, shown))
    members = data.study.random().permutation(eligible)[:240]
    classes = shown.searchsorted(data.validator.values[members])
    flat = PCA(2, random_state=data.study.seed).fit_transform(data.points[members])
    names = [data.examples.labels[number] for number in shown]
    report.tables["projection"] = [
        {"x": x, "y": y, "label": names[c]} for (x, y), c in zip(flat, classes, strict=True)
    ]
    margin = 0.05 * np.ptp(flat, axis=0).max() + 1e-6
    xs, ys = np.linspace(flat.min(axis=0) - margin, flat.max(axis=0) + margin, 400).T
    indices, distances = nearest_points(np.dstack(np.meshgrid(xs, ys)).reshape(-1, 2), flat, 7)
    caption = (
        f"Decision regions on two principal components, for {len(shown)} labels. A "
        "larger k smooths them."
    )
    with figure(report, "regions", caption, 3, sharey=True, size=(11, 4.8)) as panels:
        for axes, k in zip(panels, (1, 3, 7), strict=True):
            weights = neighbour_weights(distances[:, :k], Settings(kernel="plain"))
            winners = vote(classes[indices[:, :k]], weights).winners.reshape(400, 400)
            paint = {"cmap": ListedColormap(COLOURS[:7]), "vmin": -0.5, "vmax": 6.5, "alpha": 0.3}
            axes.imshow(
                winners,
                origin="lower",
                extent=(*xs[[0, -1]], *ys[[0, -1]]),
                aspect="auto",
                interpolation="nearest",
                **paint,
            )
            if k == 1:  # a cell ends where the nearest example changes
                cells = indices[:, 0].reshape(400, 400)
                down, across = np.nonzero(
                    (cells[1:, 1:] != cells[:-1, 1:]) | (cells[1:, 1:] != cells[1:, :-1])
                )
                axes.scatter(xs[across], ys[down], 0.3, "white", linewidths=0, rasterized=True)
            dots = [axes.scatter(*flat[classes == n].T, s=12, **pen(n)) for n in range(len(shown))]
            axes.grid(False)
            axes.set(xlim=xs[[0, -1]], ylim=ys[[0, -1]])
            if k == 1:
                title, y_axis = "k = 1 (Voronoi cells)", "second component"
            else:
                title, y_axis = f"k = {k}", ""
            finish(axes, "first component", y_axis, title)
        axes.figure.legend(
            dots, [f" {tag(name)}" for name in names], loc="outside lower center", ncols=3
        )
