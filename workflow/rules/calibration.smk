# The default analyses on simulated data. The default run is light; `calibration_heavy` is not.

from markovlab.pipeline.cells import calibration_cells, chunks, spans

CALIBRATION = config["calibration"]
EFFORT = {"calibration": CALIBRATION["light"], "calibration_heavy": CALIBRATION["heavy"]}
CALIBRATION_CELLS = {run: calibration_cells(CALIBRATION["cells"], EFFORT[run]) for run in EFFORT}
CALIBRATION_CHUNKS = {run: chunks(CALIBRATION_CELLS[run], EFFORT[run]["chunk"]) for run in EFFORT}
POWER_REPLICATES = {run: size.get("power", size["replicates"]) for run, size in EFFORT.items()}
CASES = CALIBRATION["cases"]
CASE_REPLICATES = {"calibration": CASES["light"], "calibration_heavy": CASES["heavy"]}


wildcard_constraints:
    effort="|".join(EFFORT),
    chunk="[^/]+",


rule case_chunk:
    input:
        COMPILED,
    output:
        results="results/work/{effort}/cases/{start}-{stop}.parquet",
    log:
        "results/logs/{effort}/cases.{start}-{stop}.log",
    threads: 1
    resources:
        mem_mb=1000,
        runtime=60,
    params:
        **step(
            "validity.simulate",
            names=CASES.get("names"),
            start=lambda wildcards: int(wildcards.start),
            stop=lambda wildcards: int(wildcards.stop),
            seed=SEED,
        ),
    run:
        execute(params, input, output, log, threads)


rule case_table:
    input:
        chunks=lambda wildcards: [
            rules.case_chunk.output.results.format(effort=wildcards.effort, start=start, stop=stop)
            for start, stop in spans(CASE_REPLICATES[wildcards.effort], CASES["chunk"])
        ],
    output:
        cases=table("{effort}_cases"),
    log:
        "results/logs/{effort}/case_table.log",
    threads: 1
    resources:
        mem_mb=1000,
        runtime=10,
    params:
        **step("validity.table"),
    run:
        execute(params, input, output, log, threads)


rule case_figure:
    input:
        cases=table("{effort}_cases"),
    output:
        case_figure=figure("{effort}_cases"),
    log:
        "results/logs/{effort}/case_figure.log",
    threads: 1
    resources:
        mem_mb=1000,
        runtime=10,
    params:
        **step("validity.figure"),
    run:
        execute(params, input, output, log, threads)


rule calibration_chunk:
    input:
        COMPILED,
    output:
        results="results/work/{effort}/{chunk}.parquet",
    log:
        "results/logs/{effort}/{chunk}.log",
    threads: 1
    resources:
        mem_mb=1000,
        runtime=60,
    params:
        **step(
            "sizes.simulate",
            cells=lambda wildcards: CALIBRATION_CHUNKS[wildcards.effort][wildcards.chunk],
            calibrated=True,
            seed=SEED,
        ),
    run:
        execute(params, input, output, log, threads)


rule power_curve:
    input:
        COMPILED,
    output:
        curve=table("{effort}_power"),
    log:
        "results/logs/{effort}/power.log",
    threads: 1
    resources:
        mem_mb=1000,
        runtime=120,
    params:
        **step(
            "sizes.simulate:power_curve",
            design=CALIBRATION["power"],
            replicates=lambda wildcards: POWER_REPLICATES[wildcards.effort],
            seed=SEED,
        ),
    run:
        execute(params, input, output, log, threads)


rule calibration_table:
    input:
        chunks=lambda wildcards: expand(
            rules.calibration_chunk.output.results,
            effort=wildcards.effort,
            chunk=CALIBRATION_CHUNKS[wildcards.effort],
        ),
    output:
        sizes=table("{effort}_size"),
    log:
        "results/logs/{effort}/table.log",
    threads: 1
    resources:
        mem_mb=1000,
        runtime=10,
    params:
        **step(
            "sizes.table:calibration", cells=lambda wildcards: CALIBRATION_CELLS[wildcards.effort]
        ),
    run:
        execute(params, input, output, log, threads)


rule calibration_figures:
    input:
        sizes=table("{effort}_size"),
        curve=table("{effort}_power"),
    output:
        size_figure=figure("{effort}_size"),
        power_figure=figure("{effort}_power"),
    log:
        "results/logs/{effort}/figures.log",
    threads: 1
    resources:
        mem_mb=1000,
        runtime=10,
    params:
        **step("sizes.figures:calibration"),
    run:
        execute(params, input, output, log, threads)


rule calibration_report:
    input:
        **rules.case_figure.input,
        **rules.case_figure.output,
        **rules.calibration_figures.input,
        **rules.calibration_figures.output,
    output:
        page="results/reports/{effort}.html",
    log:
        "results/logs/{effort}/report.log",
    threads: 1
    resources:
        mem_mb=1000,
        runtime=10,
    params:
        **notebooks("calibration", cells=CALIBRATION["cells"], design=CALIBRATION["power"]),
    run:
        execute(params, input, output, log, threads)


rule calibration:
    input:
        expand(
            rules.calibration_report.input + rules.calibration_report.output, effort="calibration"
        ),


rule calibration_heavy:
    input:
        "results/reports/calibration_heavy.html",


DEFAULT += rules.calibration.input
