# A study of simulated data, as release 0.1.0 read it.
version: 1
seed: 1
study:
  simulated: true
  data: {files: simulated.csv, values: [value, turn], interval: null}
  groups: {by: line, order: [wt, mutant]}
  models:
    hidden:
      states: 2
      streams:
        value: {family: normal, fixed: {sd: 1}}
      transitions: "~ center(light)"
    turns: {order: 1, stream: turn}
  hypotheses: all
  tests: {draws: 1.9e1}
