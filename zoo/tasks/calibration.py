"""Raw scores -> the probability of being right, by logistic regression (Platt, 1999)."""

import torch
from torch import Tensor


def fit(inputs: Tensor, right: Tensor, prior: Tensor) -> Tensor:
    """The weights [F] for which sigmoid(inputs [N, F] @ weights) best predicts `right` [N].

    A unit Gaussian about `prior` keeps them sensible when the examples are few, or all alike.
    """
    x, y, weights = inputs.double(), right.double(), prior.double()
    for _ in range(2000):  # Newton's method with the Hessian's upper bound, so that no step overshoots
        gradient = x.T @ ((x @ weights).sigmoid() - y) + weights - prior
        weights = weights - torch.linalg.solve(x.T @ x / 4 + torch.eye(len(prior)), gradient)
    return weights
