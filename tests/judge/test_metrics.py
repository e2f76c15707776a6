import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from scansift.judge.metrics import Case, Figures, auroc
from scansift.prediction import Prediction
from scansift.records import Status


def case(truth, closest, status, outlier_score=0.0, atypical=False):
    return Case(truth, Prediction(closest, 0.5, outlier_score, Status(status)), atypical)


def test_figures_follow_the_counting_rules():
    figures = Figures.of(
        [
            case("T1w", "T1w", "ok"),
            case("T1w", "T1w", "unknown", 0.9),
            case("T1w", "CT", "review"),
            case("CT", "CT", "ok"),
            case("CT", "CT", "ok", atypical=True),
            case("CT", "T1w", "ok", atypical=True),
            case("unknown", "CT", "ok", 0.5),
        ]
    )

    assert figures.accuracy == (3, 4)
    assert figures.balanced_accuracy == pytest.approx((2 / 3 + 1) / 2)
    assert figures.ok_precision == (3, 5)
    assert figures.coverage == (2, 4)
    assert figures.unknown_auroc == 0.75
    assert figures.classes["CT"].precision == (1, 2)
    assert figures.classes["T1w"].f1 == pytest.approx(0.8)
    assert figures.confusion["T1w", "CT"] == 1


def test_auroc_agrees_with_scikit_learn_on_ties():
    high, low = np.random.default_rng(0).integers([[2], [0]], 8, (2, 50))

    assert auroc(high, low) == pytest.approx(roc_auc_score([1] * 50 + [0] * 50, [*high, *low]))
