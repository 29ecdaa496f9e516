import numpy as np
import pandas as pd

from tests.tasks.cases import JITTER, VALUES, WRONG, Case, blurred

CASE = Case(
    X=blurred(np.outer(VALUES, [0.1, 0.05, 0])),
    truth=VALUES.tolist(),
    given=np.where(WRONG, np.where(VALUES > 50, -999, 1000 * VALUES), VALUES).tolist(),
    predictions=pd.DataFrame({"predicted": VALUES + JITTER}),
    unfit="many",
    settings={"tolerance": 8.0},
)
