# A verdict on every claim of both papers, and the front page. A claim whose stage the config
# leaves out is listed as one that cannot be checked.

EVIDENCE = {
    "larva_fits_printed": published("larva_fits"),
    "larva_tests_printed": published("larva_tests"),
}
if "simulations" in config:
    EVIDENCE |= {name: table(name) for name in ("lrt_size", "lrt_pp")}
if "chains" in config:
    EVIDENCE |= {name: table(name) for name in ("asymptotic_variance", "estimator_study")}
if "larvae" in config:
    EVIDENCE |= {name: table(name) for name in ("larva_tests", "paper_experiments")}

    rule ledger_experiments:
        input:
            COMPILED,
            printed=published("larva_fits"),
        output:
            results=table("paper_experiments"),
        log:
            "results/logs/ledger/experiments.log",
        threads: 1
        resources:
            mem_mb=1000,
            runtime=10,
        params:
            **step(
                "ledger_experiments",
                replicates=min(config["larvae"]["replicates"], 1000),
                seed=SEED,
            ),
        run:
            execute(params, input, output, log, threads)


rule ledger_table:
    input:
        COMPILED,
        **EVIDENCE,
        claims=published("claims"),
    output:
        ledger=table("paper_match"),
    log:
        "results/logs/ledger/table.log",
    threads: 1
    resources:
        mem_mb=1000,
        runtime=60,
    params:
        **step(
            "ledger",
            cells=SIZE_CELLS if "simulations" in config else [],
            delta=config.get("chains", {}).get("delta"),
            seed=SEED,
        ),
    run:
        execute(params, input, output, log, threads)


rule ledger_report:
    input:
        ledger=table("paper_match"),
    output:
        page="results/reports/index.html",
    log:
        "results/logs/ledger/report.log",
    threads: 1
    resources:
        mem_mb=1000,
        runtime=10,
    params:
        **notebooks("index", reports=[str(f) for f in DEFAULT if f.endswith(".html")], seed=SEED),
    run:
        execute(params, input, output, log, threads)


rule ledger:
    input:
        rules.ledger_report.output,
        rules.ledger_table.output,


DEFAULT += rules.ledger.input
DEFAULT += [path for path in EVIDENCE.values() if path.startswith("results/")]
