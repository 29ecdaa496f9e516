"""What an audit keeps of each row's true class, and what answers make of it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from labelsieve._utils.errors import InputError
from labelsieve._utils.names import listing
from labelsieve.data import MISSING
from labelsieve.data.labels import one_per_row
from labelsieve.estimation.review_model import FirstAudit, ReviewModel
from labelsieve.io.label_json import labels_from_json
from labelsieve.learners.top_probabilities import ByClass, TopProbabilities, settled
from labelsieve.results.label_model import Answers, Arrays, LabelModel
from labelsieve.results.packing import pack_axes, unpack_axes
from labelsieve.tasks.classification import transitions
from labelsieve.tasks.classification.kind import Classes
from labelsieve.tasks.classification.posterior import suggest, true_class_posterior
from labelsieve.tasks.classification.sections import class_sections

_PSEUDO_ANSWERS = 2.0  # the audit's weight in what each kind of wrong label should have been


@dataclass(frozen=True, eq=False)
class ClassModel(LabelModel):
    """Here an answer that is none of the classes, such as DROP or a new class, is MISSING."""

    kind: Classes
    codes: np.ndarray
    probabilities: ByClass
    transition: pd.DataFrame
    posterior: ByClass | None = None  # given the label too; not stored

    @classmethod
    def of(
        cls, kind: Classes, codes: np.ndarray, probabilities: ByClass, posterior: ByClass
    ) -> Self:
        transition = transitions.expected_table(kind.classes, codes, posterior)
        return cls(kind, codes, probabilities, transition, posterior)

    def posterior_given(self, errors: np.ndarray, codes: np.ndarray | None = None) -> ByClass:
        codes = self.codes if codes is None else codes
        return true_class_posterior(self.probabilities, self._matrix, codes, errors)

    def suggest(self, rows: np.ndarray) -> list[Any]:
        if self.posterior is None:  # as loaded
            codes = self._sides[rows, 1]
        else:
            codes = suggest(self.posterior[rows], self.codes[rows], np.ones(len(rows), bool))
        return [self.kind.classes[code] for code in codes.tolist()]

    def odds(self, first: FirstAudit, answers: Answers, wrong: np.ndarray) -> np.ndarray:
        return first.refit(self._sides, np.fromiter(answers, np.int64), wrong)

    def disputed(self) -> np.ndarray:
        return self.probabilities.argmax(axis=1) != self.codes

    def revised(self, learnt: ReviewModel, answers: Answers) -> Self:
        rows, truths = learnt.rows, self._truths(answers)
        moved = learnt.wrong & (truths != MISSING)
        tilted = self._tilted(rows[moved], truths[moved])
        posterior = true_class_posterior(self.probabilities, tilted, self.codes, learnt.errors)
        return self.of(self.kind, self.codes, self.probabilities, settled(posterior, rows, truths))

    def parsed(self, predictions: Any, count: int) -> np.ndarray:
        codes = np.fromiter(
            map(self.kind.code, one_per_row(predictions, "predictions", count)), int
        )
        if (codes[self.codes >= 0] < 0).all():
            raise InputError(
                "No prediction is a class of this audit. Predict labels: "
                f"{listing(self.kind.classes)}."
            )
        return np.fromiter((*self.kind.classes, None), object)[codes]

    def chances_right(
        self, predicted: np.ndarray, agrees: np.ndarray, errors: np.ndarray, wanted: np.ndarray
    ) -> np.ndarray:
        codes = np.fromiter(map(self.kind.code, predicted), int)
        return self.posterior_given(errors)[np.arange(len(codes)), codes] * (codes >= 0)

    def summary(self) -> dict[str, Any]:
        return {"transition": transitions.as_json(self._matrix)}

    def sections(self, summary: Mapping[str, Any], issues: pd.DataFrame) -> dict[str, Any]:
        return class_sections(issues, self.kind, self.codes, sparse.csr_array(self._matrix))

    def pack(self, arrays: Arrays) -> dict[str, Any]:
        """The probabilities and T, each whole or as the entries that it lists."""
        if isinstance(top := self.probabilities, TopProbabilities):
            arrays |= {"probabilities": top.values, "shortlists": top.classes}
        else:
            arrays["probabilities"] = top
        if isinstance(self._matrix, np.ndarray):
            arrays["transition"] = self._matrix
        else:
            entries = transitions.as_entries(self._matrix)
            arrays |= {f"transition/{name}": part for name, part in entries.items()}
        return {"transition": pack_axes(self.transition, arrays)}

    @classmethod
    def unpack(cls, config: dict[str, Any], arrays: Arrays, given: np.ndarray) -> Self:
        classes, codes = tuple(labels_from_json(config["classes"])), arrays["codes"]
        width, values, listed = len(classes), arrays["probabilities"], arrays.get("shortlists")
        matrix: Any = arrays.get("transition")
        if matrix is None:
            true, said, shares = (arrays[f"transition/{name}"] for name in transitions.ENTRIES)
            matrix = sparse.csr_array((shares, (true, said)), (width, width))
        return cls(
            Classes.of(classes, codes, given),
            codes,
            values if listed is None else TopProbabilities(listed, values, width),
            transitions.as_table(matrix, **unpack_axes(config["transition"], arrays)),
        )

    @cached_property
    def _matrix(self) -> transitions.Transition:
        return transitions.as_matrix(self.transition)

    @cached_property
    def _sides(self) -> np.ndarray:
        rivals = self.posterior_given(np.ones(len(self.codes))).argmax(axis=1)
        return np.column_stack([self.codes, rivals])

    def _truths(self, answers: Answers) -> np.ndarray:
        classes = (self.kind.classes_in(answer) or (MISSING,) for answer in answers.values())
        return np.array([code for (code,) in classes], np.int64)

    def _tilted(self, rows: np.ndarray, truths: np.ndarray) -> transitions.Transition:
        """T, tilted to the classes that the wrong labels of `rows` turned out to hide."""
        matrix, codes = self._matrix, self.codes[rows]
        if not isinstance(matrix, np.ndarray):  # too many pairs for answers to say much
            return matrix
        foreseen = true_class_posterior(self.probabilities[rows], matrix, codes, np.ones(len(rows)))
        expected, found = np.zeros((2, *matrix.shape))
        np.add.at(expected.T, codes, np.asarray(foreseen))
        np.add.at(found, (truths, codes), 1)
        return matrix * (found + _PSEUDO_ANSWERS) / (expected + _PSEUDO_ANSWERS)
