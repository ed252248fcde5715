"""A year of 50 assistants and 1,000 tasks. It fails if a promise was broken."""

import roots
import table


def measure(scratch, rounds):
    _, figures = roots.year()
    table.header("In one year", "Number")
    for name, value in figures.items():
        table.row(name, table.figure(value))
