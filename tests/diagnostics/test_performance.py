import numpy as np
import pytest
from sklearn import metrics

from automl._core.arrays import softmax
from automl.diagnostics.performance import performance_tables
from automl.ensemble.decision import Decision
from tables import targets_of


@pytest.mark.parametrize("n_classes", [2, 4])
def test_the_tables_of_classes_agree_with_scikit_learn(n_classes):
    rng = np.random.default_rng(0)
    logits = 1.5 * rng.normal(size=(4000, n_classes))
    labels, probabilities = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1), softmax(logits)
    decision = Decision(threshold=0.3)
    tables = performance_tables(probabilities, targets_of(labels, n_classes), decision)
    called = decision.labels(probabilities)
    np.testing.assert_array_equal(tables["confusion"], metrics.confusion_matrix(labels, called))
    np.testing.assert_allclose(
        tables["classes"].iloc[:, 1:].T, metrics.precision_recall_fscore_support(labels, called)
    )
    curve = tables["curves"].query("`class` == 1")
    area = np.trapezoid(curve["recall"], curve["false_positive_rate"])
    assert area == pytest.approx(metrics.roc_auc_score(labels == 1, probabilities[:, 1]), abs=1e-3)
    np.testing.assert_allclose(
        tables["calibration"]["predicted"], tables["calibration"]["observed"], atol=0.06
    )
