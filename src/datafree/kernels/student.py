"""Student's t distribution function and its inverse, from a table.

The table holds the distribution function on an even grid in u = t / (1 + |t|), from −1 to 1.
"""

from datafree.arrays import Floats
from datafree.kernels.jit import inlined, lean


@inlined
def t_below(table: Floats, t: float) -> float:
    position = 0.5 * (1.0 + t / (1.0 + abs(t))) * (table.size - 1)
    if not 0.0 <= position < table.size - 1:
        return 1.0 if t > 0.0 else 0.0
    cell = int(position)
    return table[cell] + (position - cell) * (table[cell + 1] - table[cell])


@lean
def t_quantile(table: Floats, probability: float) -> float:
    probability = min(max(probability, 1e-9), 1.0 - 1e-9)
    low, high = 0, table.size - 1
    while high - low > 1:
        middle = (low + high) // 2
        if table[middle] <= probability:
            low = middle
        else:
            high = middle
    position = low + (probability - table[low]) / (table[high] - table[low])
    u = 2.0 * position / (table.size - 1) - 1.0
    return u / (1.0 - abs(u))
