import numpy as np
import pandas as pd

from tests.tasks.cases import CLASSES, MARKS, NAMES, WRONG, Case, blurred


def lists(marks):
    return [sorted(NAMES[row]) for row in marks]


CASE = Case(
    X=blurred(MARKS * 1.0),
    truth=lists(MARKS),
    given=lists(MARKS ^ (WRONG[:, None] & (np.arange(3) == CLASSES[:, None]))),
    predictions=pd.DataFrame(0.03 + 0.94 * MARKS, columns=NAMES),
    unfit=["ant", "dog"],
)
