import numpy as np
import pandas as pd

from tests.tasks.cases import ROWS, WRONG, Case
from tests.tasks.preference.made_up import clear_pairs, reversed_in

X, TRUTH = clear_pairs(ROWS)
FIRST = np.where(TRUTH == "a", 0.95, 0.05)
CASE = Case(
    X=X,
    truth=list(TRUTH),
    given=list(reversed_in(TRUTH, WRONG)),
    predictions=pd.DataFrame({"a": FIRST, "b": 1 - FIRST}),
    unfit="prompt",
    settings={"text_encoder": "none"},
    any_columns=False,
)
