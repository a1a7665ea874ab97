"""How the hidden state moves.

Each kind of transitions is a pair of classes: a `Transitions`, which says what its working
parameters mean, and the `HiddenChain` that they give.
"""

from markovlab.core.formulas import ModelMatrix
from markovlab.hmm.transitions.constant import Transitions
from markovlab.hmm.transitions.formula import FormulaTransitions


def transitions_for(states: int, design: ModelMatrix | None) -> Transitions:
    return FormulaTransitions(states, design) if design else Transitions(states)
