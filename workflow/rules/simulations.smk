# Section 4 of the first paper: the size of the chi-square test.

from markovlab.pipeline.cells import chunks, size_cells

SIZE_CELLS = size_cells(config["simulations"])
SIZE_CHUNKS = chunks(SIZE_CELLS, config["simulations"]["chunk"])


rule size_chunk:
    input:
        COMPILED,
    output:
        results="results/work/simulations/{chunk}.parquet",
    log:
        "results/logs/simulations/{chunk}.log",
    threads: 1
    resources:
        mem_mb=1000,
        runtime=30,
    params:
        **step(
            "sizes.simulate",
            cells=lambda wildcards: SIZE_CHUNKS[wildcards.chunk],
            calibrated=False,
            seed=SEED,
        ),
    run:
        execute(params, input, output, log, threads)


rule size_table:
    input:
        chunks=expand(rules.size_chunk.output.results, chunk=SIZE_CHUNKS),
    output:
        sizes=table("lrt_size"),
        curves=table("lrt_pp"),
    log:
        "results/logs/simulations/table.log",
    threads: 1
    resources:
        mem_mb=2000,
        runtime=10,
    params:
        **step("sizes.table", cells=SIZE_CELLS),
    run:
        execute(params, input, output, log, threads)


rule size_figures:
    input:
        sizes=table("lrt_size"),
        curves=table("lrt_pp"),
    output:
        figure1=figure("figure1"),
        figure2=figure("figure2"),
        figure3=figure("figure3"),
        grid_hom=figure("pp_grid_hom"),
        grid_reg=figure("pp_grid_reg"),
        extra=figure("pp_extra"),
        overview=figure("size_overview"),
    log:
        "results/logs/simulations/figures.log",
    threads: 1
    resources:
        mem_mb=1000,
        runtime=10,
    params:
        **step("sizes.figures"),
    run:
        execute(params, input, output, log, threads)


rule size_report:
    input:
        **rules.size_figures.output,
        sizes=table("lrt_size"),
    output:
        page="results/reports/simulations.html",
    log:
        "results/logs/simulations/report.log",
    threads: 1
    resources:
        mem_mb=1000,
        runtime=10,
    params:
        **notebooks("simulations", seed=SEED),
    run:
        execute(params, input, output, log, threads)


rule simulations:
    input:
        rules.size_report.output,
        rules.size_figures.output,
        rules.size_table.output,


DEFAULT += rules.simulations.input
