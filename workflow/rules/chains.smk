# The second paper, and the larvae's turns as a chain. Only the turns need data.

CHAINS = config["chains"]
EXAMPLE = {"delta": CHAINS["delta"], "orders": sorted(CHAINS["k"])}


rule chain_variances:
    input:
        printed=published("chain_variances"),
    output:
        variances=table("asymptotic_variance"),
        terms=table("theorem_terms"),
        curves=table("efficiency"),
    log:
        "results/logs/chains/variances.log",
    threads: 1
    resources:
        mem_mb=1000,
        runtime=30,
    params:
        **step("chains.variances", **EXAMPLE, **CHAINS["variances"], seed=SEED),
    run:
        execute(params, input, output, log, threads)


rule chain_study:
    output:
        study=table("estimator_study"),
        times="results/timings/estimator_times.csv",
    log:
        "results/logs/chains/study.log",
    threads: 1
    resources:
        mem_mb=1000,
        runtime=30,
    params:
        **step("chains.study", **EXAMPLE, **CHAINS["study"], seed=SEED),
    run:
        execute(params, input, output, log, threads)


rule chain_figures:
    input:
        variances=table("asymptotic_variance"),
        curves=table("efficiency"),
        study=table("estimator_study"),
    output:
        efficiency=figure("chain_efficiency"),
        table1=figure("chain_variances"),
        table2=figure("chain_study"),
    log:
        "results/logs/chains/figures.log",
    threads: 1
    resources:
        mem_mb=1000,
        runtime=10,
    params:
        **step("chains.figures"),
    run:
        execute(params, input, output, log, threads)


rule chain_report:
    input:
        **rules.chain_variances.output,
        **rules.chain_study.output,
        **rules.chain_figures.output,
    output:
        page="results/reports/chains.html",
    log:
        "results/logs/chains/report.log",
    threads: 1
    resources:
        mem_mb=1000,
        runtime=10,
    params:
        **notebooks("chains", delta=CHAINS["delta"], seed=SEED),
    run:
        execute(params, input, output, log, threads)


rule chains:
    input:
        rules.chain_report.output,
        rules.chain_report.input,


DEFAULT += rules.chains.input

if "larvae" in config:

    rule turn_tables:
        input:
            steps=STEPS,
        output:
            orders=table("turn_order"),
            fits=table("turn_transitions"),
            tests=table("turn_tests"),
            cells="results/work/chains/turns.parquet",
            mixture_orders=table("turn_mixture_order"),
            mixture_fits=table("turn_mixture"),
            mixture_tests=table("turn_mixture_tests"),
        log:
            "results/logs/chains/turn_tables.log",
        threads: 1
        resources:
            mem_mb=1000,
            runtime=30,
        params:
            **step(
                "chains.turns",
                individuals=config["larvae"]["individuals"],
                **CHAINS["turns"],
                seed=SEED,
            ),
        run:
            execute(params, input, output, log, threads)

    rule turn_figure:
        input:
            cells=rules.turn_tables.output.cells,
        output:
            plot=figure("turn_transitions"),
        log:
            "results/logs/chains/turn_figure.log",
        threads: 1
        resources:
            mem_mb=1000,
            runtime=10,
        params:
            **step("chains.figures:turns"),
        run:
            execute(params, input, output, log, threads)

    rule turn_report:
        input:
            **rules.turn_figure.output,
            orders=rules.turn_tables.output.orders,
            fits=rules.turn_tables.output.fits,
            tests=rules.turn_tables.output.tests,
            mixture_orders=rules.turn_tables.output.mixture_orders,
            mixture_fits=rules.turn_tables.output.mixture_fits,
            mixture_tests=rules.turn_tables.output.mixture_tests,
        output:
            page="results/reports/turns.html",
        log:
            "results/logs/chains/turn_report.log",
        threads: 1
        resources:
            mem_mb=1000,
            runtime=10,
        params:
            **notebooks("turns", straight=CHAINS["turns"]["straight"], seed=SEED),
        run:
            execute(params, input, output, log, threads)

    rule turns:
        input:
            rules.turn_report.output,
            rules.turn_report.input,

    DEFAULT += rules.turns.input
