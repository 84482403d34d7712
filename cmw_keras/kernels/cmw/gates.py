"""The element-wise parts of Li and Lyons's Equation 1, for one level of a trie, and their slopes.

A row of gates is input, forget, candidate and output, as in Keras. Each loop writes one row, so
that the compiler turns it into vector instructions.
"""

from typing import Any

from numpy import float32, ndarray

from cmw_keras.kernels.compiling import compiled, entry_point, inlined

_ONE, _HALF = float32(1), float32(0.5)
# Lambert's continued fraction for tanh, cut after 11 terms, as two polynomials in x squared.
_ABOVE = tuple(map(float32, (1, 2145, 675675, 64324260, 1964187225, 13749310575)))
_BELOW = tuple(map(float32, (66, 45045, 7567560, 413513100, 6547290750, 13749310575)))
_SATURATED = float32(7.5)


@inlined
def _polynomial(k: Any, x: Any) -> Any:
    return ((((k[0] * x + k[1]) * x + k[2]) * x + k[3]) * x + k[4]) * x + k[5]


@inlined
def tanh(x: Any) -> Any:
    """Computes tanh to within 1e-6, in vector registers. The C library's takes a call a number."""
    x = _SATURATED if x > _SATURATED else x
    x = -_SATURATED if x < -_SATURATED else x
    return x * _polynomial(_ABOVE, x * x) / _polynomial(_BELOW, x * x)


@inlined
def sigmoid(x: Any) -> Any:
    return _HALF + _HALF * tanh(_HALF * x)


@inlined
def _four(row: ndarray) -> tuple[ndarray, ndarray, ndarray, ndarray]:
    units = len(row) // 4
    return row[:units], row[units : 2 * units], row[2 * units : 3 * units], row[3 * units :]


@inlined
def add(target: ndarray, source: ndarray) -> None:
    for k in range(len(source)):
        target[k] += source[k]


@inlined
def copy(target: ndarray, source: ndarray) -> None:
    for k in range(len(source)):
        target[k] = source[k]


@inlined
def clear(rows: ndarray) -> None:
    for number in range(len(rows)):
        row = rows[number]
        for k in range(len(row)):
            row[k] = 0


@entry_point
def update_cells(
    gates: ndarray,
    cells: ndarray,
    ids: ndarray,
    parents: ndarray,
    from_id: ndarray,
    from_hidden: ndarray,
    from_cell: ndarray,
    branch_cells: ndarray,
) -> None:
    """Writes `cells` and `gates`, but the output gate still lacks its peephole and its sigmoid.

    `from_hidden` and `from_cell` have a row for each of the level's parents, from the first.
    """
    for node in range(len(ids)):
        row, parent = gates[node], parents[node] - parents[0]
        from_input, recurrent, peeped = from_id[ids[node]], from_hidden[parent], from_cell[parent]
        for k in range(len(row)):
            row[k] = from_input[k] + recurrent[k]
        for k in range(len(peeped)):
            row[k] = sigmoid(row[k] + peeped[k])
        input_gate, forget_gate, candidate, _ = _four(row)
        cell, before = cells[node], branch_cells[parents[node]]
        for k in range(len(cell)):
            candidate[k] = tanh(candidate[k])
        for k in range(len(cell)):
            cell[k] = forget_gate[k] * before[k] + input_gate[k] * candidate[k]


@entry_point
def update_hidden(
    hidden: ndarray,
    gates: ndarray,
    cells: ndarray,
    peeped: ndarray,
    branches: ndarray,
    branch_hidden: ndarray,
    branch_cells: ndarray,
) -> None:
    """Finishes the output gate, writes `hidden`, and copies the states of the branches."""
    for node in range(len(branches)):
        output_gate = _four(gates[node])[3]
        cell = cells[node]
        state = hidden[node]
        peep = peeped[node]
        for k in range(len(cell)):
            output_gate[k] = sigmoid(output_gate[k] + peep[k])
        for k in range(len(cell)):
            state[k] = output_gate[k] * tanh(cell[k])
        if branches[node]:
            copy(branch_hidden[branches[node]], state)
            copy(branch_cells[branches[node]], cell)


@compiled
def back_through_hidden(
    d_output: ndarray,
    d_cells: ndarray,
    d_hidden: ndarray,
    gates: ndarray,
    cells: ndarray,
    branches: ndarray,
    d_branch_hidden: ndarray,
    d_branch_cells: ndarray,
) -> None:
    """Writes the gradients of the output gate's argument, and of the cells but for its peephole."""
    for node in range(len(branches)):
        gate, cell, d_state = _four(gates[node])[3], cells[node], d_hidden[node]
        d_gate, d_cell = d_output[node], d_cells[node]
        if branches[node]:
            add(d_state, d_branch_hidden[branches[node]])
        for k in range(len(cell)):
            d_cell[k] = tanh(cell[k])
        for k in range(len(cell)):
            d_gate[k] = d_state[k] * d_cell[k] * gate[k] * (_ONE - gate[k])
        for k in range(len(cell)):
            d_cell[k] = d_state[k] * gate[k] * (_ONE - d_cell[k] * d_cell[k])
        if branches[node]:
            add(d_cell, d_branch_cells[branches[node]])


@compiled
def back_through_cells(
    d_from_id: ndarray,
    d_branch_gates: ndarray,
    d_branch_cells: ndarray,
    d_cells: ndarray,
    d_output: ndarray,
    gates: ndarray,
    ids: ndarray,
    parents: ndarray,
    branch_cells: ndarray,
    d_row: ndarray,
) -> None:
    """Adds the gradients of the gates' arguments to those of each node's id and parent."""
    d_input, d_forget, d_candidate, d_last = _four(d_row)
    for node in range(len(ids)):
        input_gate, forget_gate, candidate, _ = _four(gates[node])
        d_cell, d_gate, parent = d_cells[node], d_output[node], parents[node]
        before, d_before = branch_cells[parent], d_branch_cells[parent]
        for k in range(len(d_cell)):
            d_input[k] = d_cell[k] * candidate[k] * input_gate[k] * (_ONE - input_gate[k])
        for k in range(len(d_cell)):
            d_forget[k] = d_cell[k] * before[k] * forget_gate[k] * (_ONE - forget_gate[k])
        for k in range(len(d_cell)):
            d_candidate[k] = d_cell[k] * input_gate[k] * (_ONE - candidate[k] * candidate[k])
        copy(d_last, d_gate)
        for k in range(len(d_cell)):
            d_before[k] += d_cell[k] * forget_gate[k]
        add(d_from_id[ids[node]], d_row)
        add(d_branch_gates[parent], d_row)
