"""Unchanged code of SciPy, scikit-learn and einops. It needs SCIPY_ARRAY_API=1 at import."""

import einops.array_api as einops
import numpy as np
import sklearn
from scipy import cluster, integrate, special, stats
from sklearn import metrics, preprocessing

import vyre
from vyre.runtime.storage import Storage

RNG = np.random.default_rng(0)
X, LABELS = RNG.uniform(0.5, 2, (24, 4)), RNG.integers(0, 3, (2, 24))


def scaled(estimator):
    return lambda x, _: estimator().fit(x).transform(x * 2)


CALLS = {
    "logsumexp": lambda x, _: special.logsumexp(x, axis=1),
    "softmax": lambda x, _: special.softmax(x, axis=0),
    "log_softmax": lambda x, _: special.log_softmax(x, axis=1),
    "zscore": lambda x, _: stats.zscore(x),
    "gmean": lambda x, _: stats.gmean(x),
    "hmean": lambda x, _: stats.hmean(x),
    "skew": lambda x, _: stats.skew(x),
    "kurtosis": lambda x, _: stats.kurtosis(x),
    "sem": lambda x, _: stats.sem(x),
    "variation": lambda x, _: stats.variation(x),
    "whiten": lambda x, _: cluster.vq.whiten(x),
    "trapezoid": lambda x, _: integrate.trapezoid(x, axis=0),
    "MinMaxScaler": scaled(preprocessing.MinMaxScaler),
    "MaxAbsScaler": scaled(preprocessing.MaxAbsScaler),
    "StandardScaler": scaled(preprocessing.StandardScaler),
    "PolynomialFeatures": scaled(preprocessing.PolynomialFeatures),
    "accuracy": lambda _, y: metrics.accuracy_score(y[0, :], y[1, :]),
    "r2": lambda x, _: metrics.r2_score(x, x * x, multioutput="raw_values"),
    "squared error": lambda x, _: metrics.mean_squared_error(x, x * x, multioutput="raw_values"),
    "cosine": lambda x, _: metrics.pairwise.cosine_similarity(x),
    "rearrange": lambda x, _: einops.rearrange(x, "(a b) c -> b (c a)", a=4),
    "reduce": lambda x, _: einops.reduce(x, "(a b) c -> b", "mean", a=4),
    "repeat": lambda x, _: einops.repeat(x, "a c -> (r c) a", r=2),
}


def results():
    """Returns for each call NumPy's result, those of cpu and wgpu, and the largest download."""
    read, sizes, found = Storage.read, [], {}
    Storage.read = lambda storage: sizes.append(storage.nbytes) or read(storage)
    for name, call in CALLS.items():
        made, sizes[:] = [], [0]
        with sklearn.config_context(array_api_dispatch=True):
            for device in ("cpu", "wgpu"):
                made.append(call(*(vyre.asarray(each, device=device) for each in (X, LABELS))))
        largest = max(sizes)
        assert all(type(each) in (vyre.Array, float) for each in made), name
        found[name] = np.asarray(call(X, LABELS)), *map(np.asarray, made), largest
    return found
