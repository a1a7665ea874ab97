# A markovlab study. Run it with `markovlab run FOLDER`, then open results/reports/study.html.
# As written, it analyses a SIMULATED example. For your own data, edit the lines marked EDIT.
version: 1 # the format of this file; leave it
seed: 1 # the same seed gives the same results

study:
  title: Do the mutants move differently? # EDIT
  simulated: true # EDIT: remove this line once the data are real

  data:
    # Files, folders or patterns such as "videos/*.csv", relative to this folder. A file with no id
    # column is one animal, named after the file. Tracker exports are recognised.
    files: [simulated_tracks] # EDIT
    # A row for each animal: a column `id` or `file`, and whatever else you know about it.
    # A `file` may be a pattern, such as wild_*.csv, whose row then serves all that it matches.
    sheet: simulated_samples.csv # EDIT, or remove if the files themselves name the groups
    # The time between the positions analysed, in the unit of the times, or such as "10min".
    interval: 1 # EDIT, or remove to use every row
    unit: mm # EDIT: of length, for the report
    # fps: 25             # if the times are frames
    # scale: 0.1          # multiplies lengths, such as millimetres per pixel
    # point: thorax       # the body point, for DeepLabCut and SLEAP
    # x: east             # columns that do not have a usual name; likewise y, id and time
    # dayfirst: true      # 01/02/2024 is the first of February
    # values: [activity]  # analyse these columns as they are, in place of positions
    # exclude: [mutant_3] # animals to leave out

  groups:
    by: genotype # EDIT: the column that names the groups
    # block: day     # animals are compared only within a day, dish or batch
    #                # (add `nested: true` if each group has its own, with numbers that recur)
    # paired: true   # the same animals are in each group, such as before and after
    # control: wild  # test each group against this one only; or {line: its control, ...}

  # For several factors, a dose, or dishes within days, write this in place of `groups`:
  # design:
  #   formula: "~ genotype * temperature"
  #   blocks: [day, dish]

  # Each model is fitted to every group, in which each animal has parameters of its own.
  # The first model gives the report's answer. Models of the same streams are ranked.
  models:
    movement:
      states: 2
      # Positions give the streams step, speed and angle. The families are normal, studentt, gamma,
      # lognormal, weibull, vonmises, wrappedcauchy, poisson, negativebinomial, bernoulli,
      # categorical, beta, binomial (with `trials`) and multivariatenormal (with `columns`).
      streams:
        step: {family: gamma}
        angle: {family: vonmises}
      # names: [turn, run]       # of the states; by default they are named from the estimates
      # transitions: "~ light"   # switching depends on a column of the data
      # effects: [light]         # test that it does. A stream takes formulas: {mean: "~ light"}
      # margin: 0.25             # also test that the groups are alike within a factor of 1.25
      # random: [transitions]    # what varies between animals: auto, all, none or names
      # initial: stationary      # the first state: auto, stationary, free or such as [1, 0]
      # dwell: negativebinomial  # stays have a typical length: a semi-Markov model
      # forbidden: [[2, 1]]      # moves that never happen
      # known: behaviour         # a column that gives the state of some rows
    # A Markov chain, for what is observed directly:
    # turns:
    #   order: 1
    #   stream: angle
    #   cuts: [-0.3, 0.3]   # numbers become symbols; not needed for a column of symbols
    #   symbols: [right, straight, left]
    #   mixture: true       # for a higher order: one matrix, and a weight for each lag

  # What is equal between the groups, if the hypothesis is true: all, transitions, emissions,
  # stationary (shares of time), dwell (lengths of stays), spread (how much the animals vary), a
  # parameter such as step.mean, or a list. Choose them before you see the results.
  hypotheses: [all, transitions]

  # checks: all # the groups whose checking plots are drawn; by default, at most six
  # level: 0.99 # of every interval and verdict; the default is 0.95

  tests:
    draws: 999 # resamples for each p-value
