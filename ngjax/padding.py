"""Giving rows one length on the host, so that a short batch needs no compilation of its own."""

import numpy as np


def padded(rows: np.ndarray, length: int) -> np.ndarray:
    """`rows`, followed by zeros."""
    result = np.zeros((length, *rows.shape[1:]), rows.dtype)
    result[: len(rows)] = rows
    return result
