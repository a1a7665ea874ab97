# What every stage uses. `step` and `execute` are explained in markovlab/pipeline/rules.py.

from markovlab.pipeline.rules import execute, figure, notebooks, published, step, table
from markovlab.pipeline.sources import data_sources, digest

SEED = config["seed"]

# A rule that fits HMMs lists this among its inputs, so that numba compiles only once.
# It must not be ancient(): Snakemake would then overlook the changed code of those rules.
# The jobs of a study with one model follow one another, so the first of them compiles.
IN_TURN = set(config) == {"version", "seed", "study"} and len(config["study"]["models"]) == 1
COMPILED = [] if IN_TURN else "results/work/compiled"


rule compile:
    output:
        flag="results/work/compiled",
    log:
        "results/logs/setup/compile.log",
    threads: 1
    resources:
        mem_mb=2000,
        runtime=15,
    params:
        **step("compile"),
    run:
        execute(params, input, output, log, threads)
