"""The linear assignment of greatest value, by shortest augmenting paths, with its dual prices."""

from typing import NamedTuple

import numpy as np

from graphkin_kernels.arrays import Floats, Ints
from graphkin_kernels.compiled import borrowing
from graphkin_kernels.runtime.budget import Meter, metered, spend

LOWEST, _UNREACHED = -(2**62), 2**61
RESOLUTION = 2**16


class Assignment(NamedTuple):
    """A row's and a column's price add up to at least their cell, and to just that if assigned."""

    column_of: Ints
    row_prices: Ints
    column_prices: Ints
    row_of: Ints
    distances: Ints
    came_from: Ints
    unvisited: Ints


def new_assignment(columns: int) -> Assignment:
    return Assignment(*np.zeros((len(Assignment._fields), columns), np.int64))


def best_assignment(values: Floats) -> tuple[int, Assignment]:
    """For fractions, which are rounded up to parts of `RESOLUTION`. Losses count as 0."""
    whole = np.ceil(np.maximum(values, 0) * RESOLUTION).astype(np.int64)
    assignment = new_assignment(values.shape[1])
    rows, columns = values.shape
    return metered(assign, whole, rows, columns, LOWEST, assignment), assignment


@borrowing
def assign(
    meter: Meter, values: Ints, rows: int, columns: int, needed: int, out: Assignment
) -> int:
    """Give each of the first `rows` its own column, and return the total value.

    The sum of the prices is an upper bound all along. It is returned once it is below `needed`.
    """
    column_of, row_prices, column_prices, row_of, distances, came_from, unvisited = out
    for column in range(columns):
        column_prices[column], row_of[column] = 0, -1
    total = 0
    for row in range(rows):
        best, chosen = LOWEST, 0
        for column in range(columns):
            key = 2 * values[row, column] + (row_of[column] < 0)
            chosen = column if key > best else chosen
            best = max(best, key)
        row_prices[row], column_of[row] = best >> 1, chosen if best & 1 else -1
        row_of[chosen] = row if best & 1 else row_of[chosen]
        total += best >> 1
    for start in range(rows):
        if column_of[start] >= 0:
            continue
        if total < needed:
            break
        for column in range(columns):
            distances[column], unvisited[column] = _UNREACHED, column
        row, left, reach, column = start, columns, 0, 0
        while row >= 0:
            nearest, chosen, offset = -LOWEST, 0, reach + row_prices[row]
            for place in range(left):
                column = unvisited[place]
                distance = offset + column_prices[column] - values[row, column]
                came_from[column] = row if distance < distances[column] else came_from[column]
                distance = distances[column] = min(distance, distances[column])
                key = 2 * distance + (row_of[column] >= 0)
                chosen = place if key < nearest else chosen
                nearest = min(nearest, key)
            left -= 1
            column, reach = unvisited[chosen], nearest >> 1
            unvisited[chosen], unvisited[left] = unvisited[left], column
            row = row_of[column]
        total -= reach
        row_prices[start] -= reach
        for place in range(left + 1, columns):
            visited = unvisited[place]
            column_prices[visited] += reach - distances[visited]
            row_prices[row_of[visited]] -= reach - distances[visited]
        while column >= 0:
            row = row_of[column] = came_from[column]
            column, column_of[row] = column_of[row], column
        if spend(meter, 2 * columns * (columns - left + 1)):
            break
    return total
