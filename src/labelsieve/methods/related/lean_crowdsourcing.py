"""Lean crowdsourcing: ask for votes one at a time, until a row's label is sure enough."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_is_fitted

from labelsieve._utils.errors import InputError
from labelsieve._utils.names import listing
from labelsieve._utils.options import checked
from labelsieve._utils.seeds import RandomState, as_seed, stream
from labelsieve.data.annotations import COLUMNS, read_ballots
from labelsieve.data.dataset import Votes
from labelsieve.methods.base import SystemRecord
from labelsieve.methods.parts.standalone import Columns, coded

ANNOTATOR_STRENGTH, CROWD_STRENGTH = 10, 15  # of the priors on skill, in votes
ALTERNATIONS, FOLDS = 10, 4


class LeanCrowdsourcing(ClassifierMixin, BaseEstimator):
    """Labels from as few votes as a classifier and the annotators' skills allow (Branson et al.).

    After `fit` or `collect` there are, for each row, `labels_`, `posteriors_` and `risks_`.
    `wanted_` lists the rows that need another vote, and `skills_` each annotator's chance of being
    right; with two classes, for each class.

    Args:
        max_risk: ε: a row is finished once the chance that its label is wrong is at most this.
        max_votes: A row is also finished once it has this many.
        prior_skill: The chance of a right vote that is assumed before any is seen.
        random_state: A seed, a NumPy generator or None.

    Examples:
        >>> from labelsieve.methods import LeanCrowdsourcing
        >>> votes = {"row": [0, 0, 0, 1], "annotator": list("abca"), "label": list("xxxy")}
        >>> crowd = LeanCrowdsourcing(max_risk=0.02).fit([[0.0], [1.0]], votes)
        >>> crowd.labels_.tolist(), crowd.wanted_.tolist()
        (['x', 'y'], [1])
    """

    def __init__(
        self,
        *,
        max_risk: float = 0.005,
        max_votes: int = 10,
        prior_skill: float = 0.8,
        random_state: RandomState = 0,
    ) -> None:
        self.max_risk, self.max_votes = max_risk, max_votes
        self.prior_skill, self.random_state = prior_skill, random_state

    def fit(self, X: Any, annotations: Any) -> Self:
        """Judge the votes so far: a table or file with the columns row, annotator and label."""
        self._check()
        columns = Columns(X)
        X = columns.read(X).astype(float)
        ballots = read_ballots(annotations, np.full(len(X), None), np.zeros(len(X), bool), [])
        places, classes = coded(ballots.spellings, "The votes")
        votes = replace(ballots.votes, codes=places[ballots.votes.codes])
        self._update(X, votes, classes, None)
        return self._train(X, columns)

    def collect(
        self, X: Any, ask: Callable[[int], tuple[Hashable, Hashable]], classes: Sequence[Hashable]
    ) -> Self:
        """Call `ask(row)` for an (annotator, label), in rounds, until every row is finished.

        `annotations_` holds the answers, even if a later call of `ask` fails.
        """
        self._check()
        if not callable(ask):
            raise InputError(f"ask must be a function of a row's number; got {ask!r}.")
        columns = Columns(X)
        X, names = columns.read(X).astype(float), coded(classes, "classes")[1]
        code_of = {name: code for code, name in enumerate(names.tolist())}
        lines, wanted, prior = [], np.arange(len(X)), None
        while len(wanted):
            try:
                for row in wanted.tolist():
                    annotator, label = _vote(ask(row))
                    lines.append((row, annotator, label))
                    if label not in code_of:
                        raise InputError(f"A vote must be one of {listing(names)}; got {label!r}.")
            finally:
                self.annotations_ = table = pd.DataFrame(lines, columns=list(COLUMNS))
            annotators, people = pd.factorize(table["annotator"])
            codes = np.array([code_of[label] for *_, label in lines])
            votes = Votes(table["row"].to_numpy(), annotators, codes, tuple(people))
            prior = self._update(X, votes, names, prior)
            wanted = self.wanted_
        return self._train(X, columns)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Of a linear classifier that was trained on the posteriors."""
        check_is_fitted(self, "classifier_")
        return self.classifier_.predict_proba(self.columns_.read(X))

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class of new rows."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def _check(self) -> None:
        checked("max_risk", self.max_risk, ge=0, lt=1)
        checked("max_votes", self.max_votes, int, ge=1)
        checked("prior_skill", self.prior_skill, gt=0, lt=1)
        as_seed(self.random_state)

    def _update(
        self, X: np.ndarray, votes: Votes, classes: np.ndarray, prior: np.ndarray | None
    ) -> np.ndarray:
        """Refit the classifier on the current labels, and then the model. Returns its log p(x)."""
        counts = np.bincount(votes.rows, minlength=len(X))
        prior = np.zeros((len(X), len(classes))) if prior is None else prior
        labels = np.where(counts > 0, infer(votes, prior, self.prior_skill)[0].argmax(axis=1), -1)
        rng = stream(as_seed(self.random_state), "folds")
        prior = out_of_fold(X, labels, len(classes), rng)
        self.posteriors_, skills = infer(votes, prior, self.prior_skill)
        self.classes_, self.labels_ = classes, classes[self.posteriors_.argmax(axis=1)]
        self.risks_ = 1 - self.posteriors_.max(axis=1)
        self.wanted_ = np.flatnonzero((self.risks_ > self.max_risk) & (counts < self.max_votes))
        index = pd.Index(votes.names, name="annotator", tupleize_cols=False)
        self.skills_ = pd.DataFrame(skills, index, classes if len(classes) == 2 else ["skill"])
        return prior

    def _train(self, X: np.ndarray, columns: Columns) -> Self:
        # Each class's best row stays, so that every class has a column of probabilities.
        rows, codes = np.nonzero(self.posteriors_ >= self.posteriors_.max(axis=0).clip(max=0.01))
        weights = self.posteriors_[rows, codes]
        self.classifier_ = _linear().fit(X[rows], codes, logisticregression__sample_weight=weights)
        self.columns_ = columns
        return self


def _vote(answer: Any) -> tuple[Hashable, Hashable]:
    is_pair = isinstance(answer, tuple | list | np.ndarray) and len(answer) == 2
    if not (is_pair and all(isinstance(v, Hashable) and not pd.isna(v) for v in answer)):
        raise InputError(f"ask must return an annotator and their label; got {answer!r}.")
    return answer[0], answer[1]


def _linear() -> Any:
    return make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))


def out_of_fold(
    X: np.ndarray, labels: np.ndarray, classes: int, rng: np.random.Generator
) -> np.ndarray:
    """Calibrated log probabilities, none from a classifier that saw the row or a copy of it."""
    known, copies = labels >= 0, np.unique(X, axis=0, return_inverse=True)[1]
    fold_of, logs = rng.permutation(len(X))[copies] % FOLDS, np.zeros((len(X), classes))
    for fold in np.unique(fold_of):
        unseen, seen = fold_of == fold, known & (fold_of != fold)
        if len(met := np.unique(labels[seen])) > 1:
            chances = np.zeros((unseen.sum(), classes))
            chances[:, met] = _linear().fit(X[seen], labels[seen]).predict_proba(X[unseen])
            logs[unseen] = np.log(chances + 1 / (classes * seen.sum()))
    # Platt's softened targets keep a few rows that it gets right from making it certain.
    targets = (known.sum() * np.eye(classes)[labels[known]] + 1) / (known.sum() + classes)
    best = minimize_scalar(
        lambda scale: -(targets * log_softmax(scale * logs[known], axis=1)).sum(), bounds=(0, 4)
    )
    return log_softmax(best.x * logs, axis=1)


def infer(votes: Votes, prior: np.ndarray, prior_skill: float) -> tuple[np.ndarray, np.ndarray]:
    """Posteriors and skills, by turns from the majority. `prior` holds log p(x)."""
    tallies = 1e-3 * softmax(prior, axis=1)  # breaks ties
    np.add.at(tallies, (votes.rows, votes.codes), votes.weights)
    labels, classes = tallies.argmax(axis=1), prior.shape[1]
    for _ in range(ALTERNATIONS):
        skills = estimate_skills(votes, labels, classes, prior_skill)
        shares = np.bincount(labels[np.unique(votes.rows)], minlength=classes) + 1.0
        chances = posteriors(votes, prior, skills, shares / shares.sum())
        labels, before = chances.argmax(axis=1), labels
        if (labels == before).all():
            break
    return chances, skills


def estimate_skills(
    votes: Votes, labels: np.ndarray, classes: int, prior_skill: float
) -> np.ndarray:
    """Annotators × 1, or with two classes × 2: a specificity and a sensitivity."""
    truth = labels[votes.rows]
    cells = votes.annotators, truth * (classes == 2)
    # A lone vote mostly agrees with the label that it made, which says nothing of skill.
    weights = votes.weights * (np.bincount(votes.rows, votes.weights)[votes.rows] > 1.5)
    right, cast = np.zeros((2, len(votes.names), 2 if classes == 2 else 1))
    np.add.at(right, cells, weights * (votes.codes == truth))
    np.add.at(cast, cells, weights)
    crowd = (CROWD_STRENGTH * prior_skill + right.sum(axis=0)) / (CROWD_STRENGTH + cast.sum(axis=0))
    return (ANNOTATOR_STRENGTH * crowd + right) / (ANNOTATOR_STRENGTH + cast)


def posteriors(
    votes: Votes, prior: np.ndarray, skills: np.ndarray, shares: np.ndarray
) -> np.ndarray:
    """P(y | x, votes) ∝ p_y(x)·Π P(vote | y, annotator). Wrong votes follow the classes' shares."""
    skill, voted = skills[votes.annotators], votes.codes[:, None]
    wrong = (1 - skill) * shares[voted] / (1 - shares)
    likelihood, scores = np.where(voted == np.arange(len(shares)), skill, wrong), prior.copy()
    np.add.at(scores, votes.rows, votes.weights[:, None] * np.log(likelihood))
    return softmax(scores, axis=1)


RECORD = SystemRecord(
    name="lean-crowdsourcing",
    method=LeanCrowdsourcing,
    family="related",
    paper="Branson, Van Horn and Perona, Lean Crowdsourcing: Combining Humans and Machines in an "
    "Online System, CVPR 2017",
    idea="A classifier's belief and each annotator's skill give every label a risk. Another vote "
    "is asked for only while that risk is too high.",
    departures=(
        "Only class labels are collected; the paper's boxes and parts are left out.",
        "The classifier is logistic regression, calibrated out of fold by one temperature.",
        "With more than two classes an annotator has one skill, and the chances of the wrong "
        "votes are scaled to sum to the rest.",
        "Skills are counted only on rows with several votes, and a row's votes are capped.",
    ),
    source="Checked against a description of the authors' code, gvanhorn38/crowdsourcing; the "
    "classifier is as recalled from the paper.",
    needs=("votes with their annotators",),
)
