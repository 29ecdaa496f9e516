"""What a user of cleanlab or LightGBM would write. Each imports only what it needs."""

import io

import numpy as np
import pandas as pd

from benchmarks.timings import run_named, time_call


def _read(file):
    X = pd.read_csv(file) if file.endswith(".csv") else pd.read_parquet(file)
    return X, X.pop("label")


def _with_categories(X):
    return X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))


def _minilm(texts):
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2").encode(list(texts))


def _dinov2(files):
    import timm
    import torch
    from PIL import Image

    name = "vit_small_patch14_dinov2.lvd142m"
    model = timm.create_model(name, pretrained=True, img_size=224).eval()
    prepare = timm.data.create_transform(224)
    batches = torch.utils.data.DataLoader(
        list(files),
        batch_size=32,
        collate_fn=lambda files: torch.stack(
            [prepare(Image.open(f).convert("RGB")) for f in files]
        ),
    )
    with torch.inference_mode():
        return torch.cat([model(batch) for batch in batches]).numpy()


def _datalab(y, task="classification", **evidence):
    from cleanlab import Datalab

    lab = Datalab({"label": list(y)}, label_name="label", task=task, verbosity=0)
    lab.find_issues(**evidence, issue_types={"label": {}})
    np.save("scores.npy", -lab.get_issues("label")["label_score"])


def datalab_table(file):
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.model_selection import cross_val_predict

    X, y = _read(file)
    model = HistGradientBoostingClassifier()
    _datalab(y, pred_probs=cross_val_predict(model, _with_categories(X), y, method="predict_proba"))


def datalab_texts(file):
    X, y = _read(file)
    _datalab(y, features=_minilm(X["text"]))


def datalab_images(file):
    X, y = _read(file)
    _datalab(y, features=_dinov2(X["image"]))


def datalab_features(file):
    from cleanlab import Datalab  # noqa: F401

    X, y = np.load("X.npy"), _read(file)[1]
    time_call(lambda: _datalab(y, features=X))


def datalab_regression(file):
    from sklearn.ensemble import HistGradientBoostingRegressor
    from sklearn.model_selection import cross_val_predict

    X, y = _read(file)
    _datalab(y, "regression", pred_probs=cross_val_predict(HistGradientBoostingRegressor(), X, y))


def datalab_multilabel(file):
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_predict
    from sklearn.multiclass import OneVsRestClassifier
    from sklearn.preprocessing import MultiLabelBinarizer

    X, y = _read(file)
    model, matrix = (
        OneVsRestClassifier(LogisticRegression()),
        MultiLabelBinarizer().fit_transform(y),
    )
    chances = cross_val_predict(model, _minilm(X["text"]), matrix, method="predict_proba")
    _datalab([np.flatnonzero(row).tolist() for row in matrix], "multilabel", pred_probs=chances)


def minilm_alone(file):
    cells = _read(file)[0].to_numpy().ravel()
    _minilm({cell if isinstance(cell, str) else " ".join(cell) for cell in cells})


def minilm_one_text(file):
    _minilm(["Shares fell as the oil price rose."])


def dinov2_alone(file):
    _dinov2(io.BytesIO(cell) if isinstance(cell, bytes) else cell for cell in _read(file)[0].image)


def lightgbm_fit(file):
    from lightgbm import LGBMClassifier, LGBMRegressor

    X, y = _read(file)
    model = LGBMRegressor if y.dtype == float else LGBMClassifier
    return time_call(lambda: model(n_jobs=0, verbose=-1).fit(_with_categories(X), y))


def lightgbm_all_rows(file):
    model, X = lightgbm_fit(file), _with_categories(_read(file)[0])
    time_call(lambda: model.predict_proba(X))


def lightgbm_one_row(file):
    model, row = lightgbm_fit(file), _with_categories(_read(file)[0]).head(1)
    model.set_params(n_jobs=1)  # threads only slow one row down
    time_call(lambda: model.predict_proba(row), 200)


def pandas_copy(file):
    X, y = _read(file)
    frame = X.assign(label=y)
    frame.to_csv("copy.csv") if file.endswith(".csv") else frame.to_parquet("copy.parquet")


if __name__ == "__main__":
    run_named(globals())
