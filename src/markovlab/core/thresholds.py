"""Every threshold that decides a result, with its reason.

Limits of size, and sizes of batches that only affect speed, stand beside the code that they guard.
Log-likelihoods are in natural logs, and parameters on the working scale, where they are of order
one.
"""

# When a search stops.

# The rise that BFGS's quadratic model may still predict: far below any digit that is reported.
TOLERANCE = 1e-9
# A resample's statistic is only ranked against the observed one, so it needs fewer digits.
RESAMPLE_TOLERANCE = 1e-7
# Two starts agree when their log-likelihoods are this close: no test could tell them apart.
SAME_OPTIMUM = 1e-3
# A resample's starts mostly find the same maximum, so they stop at this many times the tolerance...
ROUGH = 1e4
# ...and agree when they are this close.
SAME_ROUGH_OPTIMUM = 0.03
# A resample gets the reserve of starts if a smaller share of its first ones agree.
RESAMPLE_AGREEMENT = 0.7
# The reserve holds this many times the first starts: few resamples need it, so it can be large.
RESERVE = 4
# Rounds of starts end when this share agrees, by the number of rounds that found nothing better.
# The more rounds in vain, the less agreement is asked for.
AGREEMENT_BY_IDLE_ROUNDS = (0.6, 0.25, 0.25, 0.0)
# A bound on the time, for surfaces so rugged that the starts never agree.
MOST_ROUNDS = 8
# A maximum this far behind the best on an excerpt of long data does not overtake it on the whole.
EXCERPT_MARGIN = 30.0
# From this many rows, the free fits are starts enough for a fit under a partial hypothesis.
LONG_COMPARISON = 50_000
# Past this many observations a profile has one ridge, so it needs no second start off the boundary.
LONG_PROFILE = 20_000
# Starts for a resample with one more state, besides the splits of each state of the smaller fit.
EXTRA_STATE_STARTS = 8
# A restriction is met within this many standard errors, which changes no digit of the statistic.
RESTRICTION_MET = 1e-7

# What is degenerate. The least width of a state depends on its units: see `Family.narrowest`.

# A state is narrow below this share of the widest state's width.
NARROW = 0.05
# A narrow state that holds fewer observations is degenerate: any sample has this many values close
# together by chance.
FEWEST_IN_NARROW_STATE = 4.0
# A state that holds fewer is reported as almost empty: its parameters rest on nothing.
FEWEST_IN_STATE = 5.0
# States coincide below this divergence, that of means about a fifth of an sd apart.
COINCIDING = 0.05

# Formulas and their predictions.

# A covariate is a clock if it advances by one step a row to within this share, which allows for
# rounded values and for nothing that drifts.
CLOCK_STEP = 0.02
# A state that is left once in n rows has an exact upper limit of 40 n for its mean stay. One past
# this many times the data says only that it is hardly ever left: there is no upper limit.
LONGEST_STAY = 100.0
# A start's slopes on the scale of logs or log-odds are at most this, per sd of a covariate.
STEEPEST_START = 2.0

# When a model misfits: successive residuals have a correlation over this...
MISFIT_CORRELATION = 0.1
# ...and over this many standard errors, which chance gives in one fit of two thousand.
MISFIT_DEVIATE = 3.5

# What is on a boundary, or not identified.

# An estimate with less information than this has run to its boundary.
BOUNDARY_INFORMATION = 1e-3
# Log-odds past this are the boundary itself: the probability is under 2e-8.
BOUNDARY_LOG_ODDS = 18.0
# Information below this says nothing about a direction: the standard error is over 100.
FLAT_INFORMATION = 1e-4
# A quantity is not identified if more than this share of its gradient lies in such directions.
FLAT_SHARE = 0.01
# A profile still high this many standard errors, or log-odds, out never falls: there is no limit.
PROFILE_RANGE = 15.0
# Restrictions repeat one another below this singular value, far above the error of differencing.
RANK = 1e-5
# Past this standard error of a log or log-odds, Wald limits mislead and the profile is used.
WIDEST_WALD = 1.0

# Dwell laws, and correlated streams.

# A negative binomial law is followed to its mean, plus so many sds of a Poisson law and of its own,
# so many times the rows in which its tail falls by e, and so many rows. Under one stay in 200 is
# longer, and the tail is by then almost geometric.
DWELL_CUT = (2.0, 2.5, 2.0, 4.0)
# A Poisson law's tail never is, so it is followed to so many sds and rows: under 1e-20 lies beyond.
POISSON_CUT = (10.0, 15.0)
# A search starts between these sizes. Past the second, a law is all but Poisson.
INTERIOR_DWELL_SIZE = (0.1, 50.0)
# A note says that stays outlast the ages that are followed, if more than this share of them does.
UNFOLLOWED_STAYS = 0.01
# A start's correlation matrix that is not positive definite is shrunk to this least eigenvalue.
LEAST_START_EIGENVALUE = 0.02
# A state has shrunk onto a plane if its correlation matrix has an eigenvalue under this.
SINGULAR_CORRELATION = 1e-9

# Populations.

# Two individuals cannot show how a parameter is spread, nor the law of their first state: a free
# one raises the size of a test from 5% to 8%.
POPULATION = 3
# With a lower median of observations, a series holds a bout or two: its differences from the others
# cannot be told from its states, and a mode for each of thousands of series is costly.
SHORTEST_FOR_SPREAD = 20
# Where one individual's best-determined parameter has a larger standard error, as in 100 rows of
# Bernoulli data, Laplace's approximation errs by more than pooling does.
WIDEST_FOR_LAPLACE = 0.6
# A parameter varies only if an average individual holds this much information on it. For a
# transition, that is about the number of times that it is made.
FEWEST_EVENTS = 1.5
# From this many individuals, a common factor predicted held-out larvae better than none.
CORRELATED_POPULATION = 16
# The gradient of the marginal likelihood is only as exact as the modes.
MODE_TOLERANCE = 1e-9
# The approximation itself errs by far more than this.
MIXED_TOLERANCE = 1e-4
# Steps of BFGS in a lap. From a good start it needs about as many, unless the surface is rough.
LAP_STEPS = 9
# A bound on the time, which grows with the cube of the number of random coefficients.
MOST_RANDOM = 150
# The working spreads to start from: the first always, the others where maxima are several.
FIRST_SPREADS = (1.0, 0.3)
# So many individuals are fitted alone, each from so many starts. Those fits are a start too.
OWN_FITS = (16, 4)
# Such a fit is another maximum than the individual's mode past this Wald statistic a parameter.
SAME_MODE = 4.0
# A mode is taken as concave above this curvature, where the prior alone has 1.
CONCAVE = 0.9
# Below this the approximation's slope starts to swamp the individual's own score.
VANISHING_CURVATURE = 0.5
# No posterior is taken as more than about three times as wide as the prior.
LEAST_CURVATURE = 0.12
# Rounds of the linear mixed model. Later ones gain less than a step of BFGS.
LINEAR_ROUNDS = 3
# A lap of BFGS that gains less is at the top. The second value holds where a mode is not concave:
# the approximation then rises towards a point where that mode vanishes, and the integral does not.
IDLE_LAP = (0.02, 0.5)
# A second start that is further behind the first one's maximum leads to the same, or a lower one.
RIVAL_MARGIN = 2.0
# A bound on the time, for modes that keep changing.
MOST_LAPS = 20
# Another mode must be higher by this much to be another one.
BETTER_MODE = 0.05
# The penalty of a maximum that has switched the labels of its states: any other is preferred.
SWITCHED = 1e8

# Units of replication.

# One series is cut into this many stretches: enough for a permutation test to reach 0.001, and few
# enough for each to outlast a slow drift.
STRETCHES = 8
# A stretch needs this many observations, and as many as the model has parameters.
SHORTEST_STRETCH = 16
# Rows after which a recursion has forgotten how it began.
OVERLAP = 50
# In predictions, an event that the fitted data lack counts as this many: Jeffreys's prior.
UNSEEN_COUNT = 0.5
# No unit is taken to hold more of the information in any direction: at 1 its influence is endless.
MOST_LEVERAGE = 0.9
# Past this many parameters, a chain's cells are too sparse for a t statistic each.
MOST_COLUMNS = 200
# Past this many columns a difference can hide among them, so their ranks are tested together too.
# With fewer, that cost more power than it gained.
DIFFUSE_COLUMNS = 6
# Values are tied if their gap is under this share of the usual one between neighbours.
TIED_RANKS = 0.01
# Two values of z are tied if they are this close: the modes behind them are no more exact.
TIED_DEVIATES = 1e-3
# Where a sample has fewer individuals, a test of everything also looks at one fit that is blind to
# the samples. With more it is not needed, and its small biases would start to show.
BLIND = 16
# Of more samples than this, each is set against the mean of the others and not against each one.
MOST_PAIRWISE = 12
# Of more samples than this, residuals are permuted. There are then enough for that to be as valid.
MOST_PERMUTED_WHOLE = 3
# The normal draws that guard a permutation test: fewer would add noise to its critical value.
FEWEST_NORMAL_DRAWS = 499
# A cell of this many recordings is fitted in two halves, by a covariate that has many values.
SPLIT_CELL = 16
# A p-value rests on at least this many draws beyond it, where an adjustment makes it matter.
TAIL_OF_ADJUSTED = 10
# With this many units in every sample, permuting a studentised statistic needs no guard.
UNGUARDED = 100

# Chi-square or resampling.

# Chi-square agrees with the bootstrap from this many observations in each sample...
LARGE_SAMPLE = 1000
# ...if every direction has this much information, which is a standard error under 0.2.
LARGE_INFORMATION = 25.0
# For a chain, every cell needs this count, twice the textbook's, since the bias adds up over cells.
AMPLE_COUNT = 10
# Where every expected count is this large, a shuffle cannot be told from a draw of chi-square.
CHI_SQUARE_COUNT = 200
# Statistics this close, relatively, are tied: the fits behind them are no more exact.
TIE = 1e-5
# If a larger share of the resamples has no proper maximum, the rest give no p-value.
MOST_FAILED = 0.5
# Past this share of transitions seen just once, which is the Good-Turing chance that the next one
# is new, the empty cells of a chain are taken to be empty for want of data.
SATURATED = 0.05

# Chains.

# Samples are compared by a shuffle within contexts, which is quicker than walking them again but
# liberal for short or persistent chains, when they hold more transitions than this in all...
LONG_CHAINS = 20_000
# ...and each holds this many that are not the commonest out of their context.
UNUSUAL_TRANSITIONS = 200
# A transition probability below this is on the boundary: no sequence in memory could show it.
BOUNDARY_PROBABILITY = 1e-9
# A criterion that keeps less than this share of the likelihood's information in some direction
# does not identify it: what is left is rounding error.
IDENTIFIED_SHARE = 1e-11

# The search for an HMM's maximum. The cost of a pass is its rows times its states.

# A start's log-odds are at most this far out, where a search still feels their gradient.
INTERIOR_LOG_ODDS = 5.0
# The starts for long data race on an excerpt of this many rows...
EXCERPT_ROWS = 8192
# ...to this tolerance, which is enough to rank them...
EXCERPT_TOLERANCE = 1e-3
# ...and this many go on to all the data...
FINALISTS = 3
# ...if their log-likelihoods differ by this much. Closer ones are taken for the same maximum.
DISTINCT_OPTIMUM = 0.05
# A start's pace is its rise in this many steps, enough to span a few that are refused...
PACE_STEPS = 12
# ...and it stops if this many times that would not reach the leader. With 8, some maxima were lost
# that lie beyond a saddle.
PATIENCE = 25
# From this cost on, only the leading starts go beyond the first steps...
COSTLY_PASS = 16_000
# ...so after so many steps, so many stay in.
HEATS = ((12, 16), (32, 8))
# Below this cost, three states or more hide maxima that few starts find, and starts are cheap.
CHEAP_PASS = 2_000
# So many distinct maxima, all within the AIC of one state from the best, show a state to spare.
PLATEAU = 5
# A state expected to hold fewer observations is one to spare.
SPARE_STATE = 0.5

# The order of chains that differ.

# The range of the Dirichlet concentration: from units that each make one move only, to units so
# alike that no sequence in memory tells them apart.
CONCENTRATIONS = (1e-3, 1e9)
# The normal limit of one individual's table is off by about 1 / sqrt(visits) standard deviations,
# and that adds up over individuals. With this many visits to a context for each individual in the
# sample, the pooled table is off by a tenth of a standard deviation.
VISITS_PER_INDIVIDUAL = 100
# Shuffles for the mean and variance of the pooled counts. Their error adds 0.5% to that variance.
PILOT_SHUFFLES = 200
# Windows are pooled by their key modulo this prime, which bounds the memory. Windows that share a
# cell cost some power, but never the level.
POOLED_CELLS = 32_771

# Mixture chains.

# Starts for each lag after the first. Maxima differ in which lags have weight.
STARTS_PER_LAG = 4
# EM only ranks the starts, so it stops after this many steps, or at a step that gains less.
EM_STEPS = 200
EM_RISE = 1e-3
# With more distinct windows than this, steps are costly and maxima far apart...
RACING_WINDOWS = 5000
# ...so after each lap of this many steps only the better half of the starts goes on.
EM_LAP = 8
# Above this p-value for independent symbols, the data may not identify the weights at all.
NO_MEMORY = 0.05

# Simulated power.

# A simulated test has this many draws beyond its critical value: fewer would cost it power.
TAIL_DRAWS = 10
# Bootstrap draws for each replicate, where those of all the replicates form one null sample.
WARP_RESAMPLES = 4
# The individuals that a sample's experiments are drawn from: the fewest, and how many for each
# replicate. Their own chance error is then about half of that from the number of replicates.
RESERVOIR = (128, 4)
# The spreads that weight those individuals come from a fit to this many of them.
RESERVOIR_FITTED = 24
# Below this p-value of their score at the true values, the model's estimates tend elsewhere.
TRUTH_REFUTED = 1e-4
