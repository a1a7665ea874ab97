import numpy as np
import pytest
from laws import GAUSSIAN, assert_rate, gaussian, group

import markovlab as ml
from markovlab.comparison.planning.experiment import Population

CONTROL, MUTANT = gaussian(mean=(0, 4)), gaussian(0.4, 0.32, (0, 4))


@pytest.mark.parametrize("individuals", [1, 6])
def test_power_is_that_of_the_full_test(individuals):
    settings = {
        "n": 400 // individuals,
        "individuals": individuals,
        "spread": 0.1 * (individuals > 1),
    }
    quick = ml.power(GAUSSIAN, CONTROL, MUTANT, replicates=1500, **settings).curve["power"].item()
    full = ml.simulate_test(
        GAUSSIAN, CONTROL, MUTANT, calibration="auto", replicates=80, draws=99, **settings
    )
    assert 0.3 < quick < 0.9
    assert_rate(full.pvalues <= 0.05, quick, 1500)


def test_the_number_needed_grows_with_the_spread_and_reaches_the_target():
    calm, varied = (
        ml.power(GAUSSIAN, CONTROL, MUTANT, n=60, spread=s, replicates=150) for s in (0, 0.2)
    )
    assert calm.needed < varied.needed
    assert calm.curve["power"][:2].tolist() == [0, 0]  # 2 or 3 a side can never reach 5%
    check = ml.power(GAUSSIAN, CONTROL, MUTANT, n=60, individuals=calm.needed, rng=1)
    assert check.curve["power"].item() == pytest.approx(0.82, abs=0.12)


def test_a_pilot_brings_its_variation_between_individuals():
    rng = np.random.default_rng(0)
    herd = [gaussian(mean=(0, 6 + rng.normal(0, 0.5))).simulate(200, rng) for _ in range(150)]
    population = Population.of(GAUSSIAN.fit(herd), 100, None)
    sd = np.linalg.norm(population.scatter, axis=1) / population.template.layout.scale(
        population.theta
    )
    assert sd[3] == pytest.approx(0.5, abs=0.1) and sd[:3].max() < 0.15


def test_the_number_of_states_is_found_and_its_test_holds_the_level():
    table = ml.select_states(GAUSSIAN, CONTROL.simulate(300, rng=0), 3, draws=39)
    assert table["bic"].idxmin() == 2 and table["parameters"].tolist() == [1, 4, 9]
    assert table["pvalue"][2] == 0.025 and table["pvalue"][3] > 0.05
    one = GAUSSIAN.with_states(1).at(mean=0)
    pvalues = [
        ml.select_states(GAUSSIAN, y, 2, draws=19, rng=k)["pvalue"][2]
        for k, y in enumerate(group(one, 80, 60, 0))
    ]
    assert_rate(np.array(pvalues) <= 0.25, 0.25)
