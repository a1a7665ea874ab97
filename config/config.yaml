# Both papers at full replication. docs/pipeline.md lists every key.
# Leave a section out to skip its stage.
version: 1
seed: 2008

# Section 5 of Dannemann and Holzmann (2008), on other larvae: the paper's own are not available.
larvae:
  # Those of Tables 1 and 2 and Figures 4 and 5: a list, or `all`. These three last three minutes.
  # All 38 make 703 pairs, for which you may prefer `calibration: chi2`.
  individuals: [dish01/7, dish02/10, dish02/11]
  calibration: bootstrap # of the paper's statistic, beside its chi-square
  draws: 999
  # To get the tables from your own turning angles, name a file with the columns id and angle.
  # angles: angles.csv
  replicates: 5000 # simulated at the estimates that the paper prints
  # Which model predicts held-out larvae best? Those that are not `mixed` pool the larvae.
  choice:
    # Adding `mixed semi-Markov` costs several times as much as all of these.
    models: [plain, mixed, autoregressive, semi-Markov, mixed autoregressive]
    dwell: negativebinomial

# All 38 larvae, as a study like any of yours (docs/studies.md).
study:
  title: Do the larvae of the two dishes differ?
  data:
    files: [data/downloads/larvae]
    sheet: data/downloads/larvae.csv
    format: schleyer
    interval: 1
  groups: {by: dish}
  models:
    angle:
      states: 2
      streams:
        angle: {family: vonmises, shared: [mean]}
    step_and_angle:
      states: 2
      streams:
        step: {family: gamma}
        angle: {family: vonmises, shared: [mean]}
  hypotheses: [all, transitions]

# Section 4 of Dannemann and Holzmann (2008): every combination of the lists below.
# Figures 1 to 3 use the first transitions and the first emissions.
simulations:
  replicates: 5000 # as in the paper; the ledger adds more where a verdict needs them
  transitions: [[0.4, 0.2], [0.1, 0.05], [0.9, 0.8], [0.9, 0.2]] # a12, a21
  emissions: # normal laws have a known sd of 1
    - {family: normal, theta: [0, 2]}
    - {family: normal, theta: [0, 1]}
    - {family: poisson, theta: [1, 4]}
    - {family: poisson, theta: [1, 2]}
  hypotheses: [hom, reg] # equal parameters; equal transitions
  n: [50, 100, 200]
  unequal: {replicates: 2500, n1: 50, n2: [50, 100, 500]}
  # What the paper proves, or says could be proved, but does not simulate.
  extra:
    Normal against Poisson:
      hypothesis: reg
      samples:
        - &normal {family: normal, theta: [0, 2], transitions: [0.4, 0.2], n: 200}
        - {family: poisson, theta: [1, 4], transitions: [0.4, 0.2], n: 200}
    Equal stationary laws:
      hypothesis: stationary
      samples: [*normal, {<<: *normal, transitions: [0.2, 0.1]}]
    Three samples:
      hypothesis: hom
      samples: [*normal, *normal, *normal]

# Can the defaults be trusted? `light` is the default run, and `heavy` the target calibration_heavy.
calibration:
  # Replicates of each default analysis on simulated animals.
  cases: {light: 2, heavy: 1000}
  # Short single series: chi-square beside the bootstrap, where the hypothesis is true.
  light: {replicates: 1000, power: 400} # the replicates pool a few resamples each
  heavy: {replicates: 1000, draws: 99, chunk: 100} # each is tested in full
  cells:
    Figure 1, n = 50:
      hypothesis: hom
      samples: [&short {<<: *normal, n: 50}, *short]
    Persistent states, n = 50:
      hypothesis: hom
      samples: [&persistent {<<: *short, transitions: [0.1, 0.05]}, *persistent]
    Close means, n = 50:
      hypothesis: hom
      samples: [&close {<<: *short, theta: [0, 1]}, *close]
    Close Poisson rates, n = 50:
      hypothesis: hom
      samples: [&rates {<<: *short, family: poisson, theta: [1, 2]}, *rates]
  power:
    spread: 0.3 # the sd between individuals
    samples: [&pilot {<<: *normal, n: 100}, {<<: *pilot, transitions: [0.2, 0.2]}]
    individuals: [4, 8, 12, 20]

# Example 1 of Mohammadpour, Nematollahi and Yaripour (2017).
chains:
  delta: 0.2
  k: [2, 3, 10, 100] # the orders of QL
  # Table 1, with a simulation to check the exact values.
  variances: {theta: [0.01, 0.3, 0.5, 0.7, 0.9, 0.99], n: 50000, replicates: 2000}
  # Table 2.
  study: {theta: [0.4, 0.6], n: [50, 100, 200, 500], replicates: 10000}
  # The larvae's turns as left, straight (within this many degrees) or right.
  turns: {straight: 15, max_order: 3}
