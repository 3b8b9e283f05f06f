"""Make the model that ships in `models/`: `uv run examples/make_default_model.py [STORE]`.

The data is Breast Cancer Wisconsin (Diagnostic), by William H. Wolberg, W. Nick Street and Olvi L. Mangasarian of the
University of Wisconsin, in the copy that scikit-learn carries. The model is a demonstration, not a medical device.
"""

import sys
from pathlib import Path

from sklearn.datasets import load_breast_cancer

import logitd
from logitd.store.store import open_store

NAME = "default"
FEATURES = ["worst perimeter", "worst concave points"]
SHIPPED_STORE = Path(__file__).parents[1] / "models"


def train_sample() -> logitd.Model:
    """Fit the diagnosis on two measurements of the cell nuclei."""
    data = load_breast_cancer(as_frame=True)
    table = data.data[FEATURES].assign(diagnosis=data.target_names[data.target])
    return logitd.train(table, target="diagnosis", positive="malignant")


def main() -> None:
    """Store the sample as the first version of its name."""
    path = Path(sys.argv[1]) if sys.argv[1:] else SHIPPED_STORE
    store = open_store(path)
    if store.history(NAME).events:
        sys.exit(f"{path} already has the model {NAME!r}. Remove log/{NAME} and versions/{NAME} there to make it anew.")
    report = store.add(NAME, train_sample(), sample=True)
    print(f"Stored {NAME!r} in {path}; its cross-validated AUC is {report['validation']['auc']:.3f}.")


if __name__ == "__main__":
    main()
