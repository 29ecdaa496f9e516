"""Running an audit."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from labelsieve._utils.seeds import RandomState
from labelsieve.api.datasets import make_dataset
from labelsieve.api.result import AuditResult
from labelsieve.data import Dataset
from labelsieve.data.torch_sets import unpacked
from labelsieve.results.record import Record
from labelsieve.results.recording import make_record
from labelsieve.tasks import DEFAULT_TASK, find_task
from labelsieve.tasks.base import Settings
from labelsieve.tasks.estimator_run import EstimatorRun


def audit(
    X: Any,
    y: Any = None,
    groups: Any = None,
    trusted: Any = None,
    annotations: Any = None,
    pred_probs: Any = None,
    random_state: RandomState = 0,
    *,
    estimator: Any = None,
    task: str = DEFAULT_TASK,
    tolerance: float | None = None,
    outcome: bool = False,
    splits: Any = None,
    effort: str = "normal",
    keep: Iterable[Any] = (),
    ignore: Iterable[Any] = (),
    exact_labels: bool = False,
    text_encoder: str | Sequence[str] | None = None,
    image_encoder: str | None = None,
    audio_encoder: str | None = None,
    method: Any = "auto",
    options: Mapping[str, Any] | None = None,
    network: Any = None,
    pretrained: bool = False,
    confidences: Any = None,
) -> AuditResult:
    """Find the wrong labels in `y`, and estimate how many there are.

    Args:
        X: A DataFrame, an array of features or images, a sparse matrix, or a list of texts or
            paths of images or sounds. Or a torch `Dataset` of inputs, or of (input, label).
            It may be None with `pred_probs` or `annotations`.
        y: A label for each row, matched by position. It may be None with `annotations`,
            if a `Dataset` holds the labels, and for preferences in the columns "chosen" and
            "rejected".
        groups: Rows that share a value never vouch for each other.
        trusted: True where the label is known to be right.
        annotations: A table or file with a line for each vote: row, annotator, label.
            Or a label matrix, as Snorkel's: rows × annotators or rules, in which -1 abstains.
        pred_probs: Your own model's out-of-sample predictions: a probability for each class,
            for regression the value, for tokens each row's words × tags, or its tags, and for
            boxes each row's boxes with scores, COCO results or a folder of YOLO predictions.
            For masks, each row's classes × height × width, or its predicted mask.
        random_state: The same seed gives the same output.
        estimator: A scikit-learn estimator or pipeline, whose clones are given `X` and predict
            each row out of sample. For classification, regression and multilabel.
        task: The kind of label: "classification", "regression", "multilabel", "tokens",
            "preference", "boxes" or "masks".
        tolerance: For regression, how far from the truth a value must be to count as wrong.
            By default it is taken from the data, and the result states it.
        outcome: The label records what happened, such as a sale, so that only an all but
            impossible one is flagged.
        splits: Each row's split, such as "train" or "test", or the name of a column of `X` that
            holds them. By default a column that plainly does; False for none.
        effort: "fast", "normal" or "thorough".
        keep: Columns to use that would be left out.
        ignore: Columns to leave out.
        exact_labels: Keep "Cat" and "cat" apart, and take numbers that look like measurements
            as classes.
        text_encoder: A model's name or folder, or "none".
        image_encoder: A model's name or folder, or "pixels".
        audio_encoder: A model's name or folder.
        method: A published method that judges rows, to give its own verdict instead.
        options: As in `RobustClassifier`, for such a method.
        network: Likewise.
        pretrained: Likewise.
        confidences: Each label's chance of being right, for a method that needs it.

    Returns:
        The verdict on every row, and the noise rate.

    Raises:
        InputError: For input that you can mend. The message says how.

    Examples:
        >>> import labelsieve
        >>> from sklearn.datasets import load_wine
        >>> X, y = load_wine(return_X_y=True)
        >>> y[::10] = (y[::10] + 1) % 3
        >>> result = labelsieve.audit(X, y)
        >>> bool(result.rows["flagged"][::10].mean() > 0.7)
        True
    """
    settings = audit_settings(
        task,
        random_state=random_state,
        effort=effort,
        text_encoder=text_encoder,
        image_encoder=image_encoder,
        audio_encoder=audio_encoder,
        pred_probs=pred_probs,
        estimator=estimator,
        tolerance=tolerance,
        outcome=outcome,
        method=method,
        options=options,
        network=network,
        pretrained=pretrained,
        confidences=confidences,
    )
    X, y = unpacked(X, y)
    dataset = make_dataset(
        X,
        y,
        task=task,
        groups=groups,
        trusted=trusted,
        annotations=annotations,
        splits=splits,
        keep=keep,
        ignore=ignore,
        exact_labels=exact_labels,
    )
    if estimator is not None:
        return AuditResult(EstimatorRun(X, dataset, settings).audit())
    return AuditResult(audit_record(dataset, settings))


def audit_settings(task: str, **settings: Any) -> Settings:
    """Checked before any data is read."""
    find_task(task).check(checked := Settings(**settings), methods=["auto"])
    return checked


def audit_record(dataset: Dataset, settings: Settings) -> Record:
    scores = find_task(dataset.labels.kind.task).score(dataset, settings)
    return make_record(dataset, scores, settings.seed)


def audit_dataset(dataset: Dataset, **settings: Any) -> AuditResult:
    """Of data that is already read."""
    return AuditResult(audit_record(dataset, audit_settings(dataset.labels.kind.task, **settings)))
