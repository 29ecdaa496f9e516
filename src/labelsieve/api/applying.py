"""Writing a copy of the data with the decisions carried out."""

from dataclasses import replace

from labelsieve._utils.paths import StrPath
from labelsieve.api.result import load_audit
from labelsieve.results.applying import Applied, write_corrected
from labelsieve.results.origin import LabelNames
from labelsieve.results.reviewing import with_only_votes
from labelsieve.results.votes import ModelVotes

_VOTES_LEFT_OUT = (
    "The model's votes were left out, so flags may differ from the report's. "
    "To act on them too, add --with-votes."
)


def apply(
    audit: StrPath,
    out: StrPath,
    *,
    accept_above: float | None = None,
    drop_flagged: bool = False,
    with_votes: bool = False,
    data: StrPath | None = None,
    label: LabelNames = None,
) -> Applied:
    """Write the audited data with people's decisions, and a list of the changes beside it.

    A test row is changed or dropped only on a person's decision.

    Args:
        audit: The folder of a saved audit.
        out: The copy to write, in the data's own format unless its suffix names another.
        accept_above: Undecided rows that are likelier than this to be wrong take the suggestion.
        drop_flagged: Leave out the other undecided rows that are flagged.
        with_votes: Let a model's votes count towards those two. By default they do not.
        data: The file or image folder, if it has moved or the audit was saved from Python.
        label: The label column or columns of `data`, if several hold the audit's labels.

    Returns:
        The changes, and where they were written.

    Examples:
        >>> import labelsieve
        >>> from sklearn.datasets import load_iris
        >>> iris = load_iris(as_frame=True)
        >>> iris.frame.to_csv("iris.csv", index=False)
        >>> labelsieve.audit(iris.data, iris.target).with_reviews({0: 1}).save("audit")
        >>> labelsieve.apply("audit", "fixed.csv", data="iris.csv").changes["row"].tolist()
        [0]
    """
    record = load_audit(audit).record
    left_out = bool(record.votes) and not with_votes and (drop_flagged or accept_above is not None)
    if left_out:
        record = with_only_votes(record, ModelVotes())
    done = write_corrected(record, audit, out, accept_above, drop_flagged, data, label)
    return replace(done, warnings=done.warnings + (_VOTES_LEFT_OUT,) * left_out)
