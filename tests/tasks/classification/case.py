import numpy as np
import pandas as pd

from tests.tasks.cases import CLASSES, NAMES, WRONG, Case, blurred

CASE = Case(
    X=blurred(np.eye(3)[CLASSES]),
    truth=list(NAMES[CLASSES]),
    given=list(NAMES[(CLASSES + WRONG) % 3]),
    predictions=pd.DataFrame(0.05 + 0.85 * np.eye(3)[CLASSES], columns=NAMES),
    unfit="dog",
)
