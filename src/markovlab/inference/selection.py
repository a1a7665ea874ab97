"""Information criteria, for every kind of model. Lower is better."""

import numpy as np


def aic(loglik: float, parameters: float) -> float:
    return 2 * parameters - 2 * loglik


def bic(loglik: float, parameters: float, observations: float) -> float:
    return float(np.log(observations) * parameters - 2 * loglik)
