"""The first answer waits for each equation of the default's program to be compiled."""

import jax

import jaxcrowd as jc
from jaxcrowd._results import fitting
from tests.equations import count_equations
from tests.panels import panel

BUDGET = 2050


def test_the_default_keeps_to_its_budget_of_equations(monkeypatch):
    calls, program = [], fitting.fit_table
    monkeypatch.setattr(fitting, "fit_table", lambda *args: calls.append(args) or program(*args))
    jc.aggregate(panel([0.9, 0.8, 0.7, 0.6, 0.6])[0])
    ((*arrays, method, n_types),) = calls
    text = jax.jit(lambda *a: program.__wrapped__(*a, method, n_types)).lower(*arrays).as_text()
    equations = count_equations(text)
    assert BUDGET / 2 < equations <= BUDGET
