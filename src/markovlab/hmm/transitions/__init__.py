"""How the hidden state moves.

Each kind of transitions is a pair of classes: a `Transitions`, which says what its working
parameters mean, and the `HiddenChain` that they give.
"""
