# What every stage uses. `step` and `RUN` are explained in markovlab/pipeline/rules.py.

import sys

from markovlab.pipeline.rules import RUN, figure, notebooks, published, step, table

PYTHON = sys.executable
SEED = config["seed"]

# A rule that fits HMMs lists this among its inputs, so that numba compiles only once.
# It must not be ancient(): Snakemake would then overlook the changed code of those rules.
COMPILED = "results/work/compiled"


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
    shell:
        RUN
