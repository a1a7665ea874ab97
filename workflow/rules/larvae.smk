# Section 5 of the first paper. The study rules prepare the tracks, and compare the two dishes.

from markovlab.pipeline.studies import DOWNLOADED, DOWNLOADED_SHEET, downloaded_tracks, larva_source

LARVAE = config["larvae"]
CHOICE = LARVAE["choice"]
with lifecycle.input_errors():
    ANGLES_STAMP = digest([LARVAE["angles"]] if "angles" in LARVAE else [])


rule download:
    output:
        tracks=downloaded_tracks(),
        sheet=DOWNLOADED_SHEET,
    log:
        "results/logs/setup/download.log",
    localrule: True
    threads: 1
    params:
        **step(
            "larvae.download",
            source=larva_source(),
            kept=f"{DOWNLOADED.parent}/{larva_source()['file']}",
        ),
    run:
        execute(params, input, output, log, threads)


rule larva_tables:
    input:
        COMPILED,
        series=LARVAE.get("angles", STEPS),
    output:
        fits=table("larva_fits"),
        tests=table("larva_tests"),
    log:
        "results/logs/larvae/tables.log",
    threads: 1
    resources:
        mem_mb=1000,
        runtime=120,
    params:
        **step(
            "larvae.tables",
            supplied="angles" in LARVAE,
            seed=SEED,
            **{key: LARVAE[key] for key in ("individuals", "degrees", "calibration", "draws")},
        ),
        stamp=ANGLES_STAMP,
    run:
        execute(params, input, output, log, threads)


rule published_larvae:
    input:
        COMPILED,
        printed_fits=published("larva_fits"),
        printed_tests=published("larva_tests"),
    output:
        fits=table("published_larva_fits"),
        tests=table("published_larva_tests"),
        statistics="results/work/larvae/simulated_statistics.parquet",
    log:
        "results/logs/larvae/published.log",
    threads: 1
    resources:
        mem_mb=1000,
        runtime=30,
    params:
        **step("larvae.published", replicates=LARVAE["replicates"], seed=SEED),
    run:
        execute(params, input, output, log, threads)


rule larva_figures:
    input:
        steps=STEPS,
        printed=rules.published_larvae.output.tests,
        statistics=rules.published_larvae.output.statistics,
    output:
        figure4=figure("figure4"),
        figure5=figure("figure5"),
        simulated=figure("published_statistics"),
    log:
        "results/logs/larvae/figures.log",
    threads: 1
    resources:
        mem_mb=1000,
        runtime=10,
    params:
        **step("larvae.figures", individuals=LARVAE["individuals"]),
    run:
        execute(params, input, output, log, threads)


rule larva_population:
    input:
        COMPILED,
        steps=STEPS,
    output:
        estimates=table("larva_population"),
        models=table("larva_population_models"),
        each=table("larva_population_each"),
    log:
        "results/logs/larvae/population.log",
    threads: 1
    resources:
        mem_mb=1000,
        runtime=30,
    params:
        **step("larvae.population", seed=SEED),
    run:
        execute(params, input, output, log, threads)


rule larva_population_figure:
    input:
        estimates=rules.larva_population.output.estimates,
        each=rules.larva_population.output.each,
    output:
        population_figure=figure("larva_population"),
    log:
        "results/logs/larvae/population_figure.log",
    threads: 1
    resources:
        mem_mb=1000,
        runtime=10,
    params:
        **step("larvae.figures:population"),
    run:
        execute(params, input, output, log, threads)


rule larva_choice:
    input:
        COMPILED,
        steps=STEPS,
    output:
        ranking=table("larva_choice"),
    log:
        "results/logs/larvae/choice.log",
    threads: 1
    resources:
        mem_mb=1000,
        runtime=120,
    params:
        **step(
            "larvae.choice",
            models=CHOICE["models"],
            dwell_law=CHOICE["dwell"],
            folds=CHOICE["folds"],
            seed=SEED,
        ),
    run:
        execute(params, input, output, log, threads)


rule larva_best:
    input:
        COMPILED,
        steps=STEPS,
        ranking=rules.larva_choice.output.ranking,
    output:
        tests=table("larva_best_tests"),
        dwell_figure=figure("larva_dwell"),
    log:
        "results/logs/larvae/best.log",
    threads: 1
    resources:
        mem_mb=1000,
        runtime=120,
    params:
        **step(
            "larvae.choice:under_the_best",
            **{key: LARVAE[key] for key in ("individuals", "calibration", "draws")},
            dwell_law=CHOICE["dwell"],
            seed=SEED,
        ),
    run:
        execute(params, input, output, log, threads)


rule larva_report:
    input:
        **rules.larva_tables.output,
        **rules.larva_figures.output,
        **rules.larva_population_figure.output,
        **STUDY_RESULTS,
        population=rules.larva_population.output.estimates,
        population_models=rules.larva_population.output.models,
        population_each=rules.larva_population.output.each,
        larva_ranking=rules.larva_choice.output.ranking,
        best_tests=rules.larva_best.output.tests,
        dwell_figure=rules.larva_best.output.dwell_figure,
        printed_fits=rules.published_larvae.output.fits,
        printed_tests=rules.published_larvae.output.tests,
    output:
        page="results/reports/larvae.html",
    log:
        "results/logs/larvae/report.log",
    threads: 1
    resources:
        mem_mb=1000,
        runtime=10,
    params:
        **notebooks(
            "larvae", "study", angles=LARVAE.get("angles"), choice=CHOICE, study=STUDY, seed=SEED
        ),
    run:
        execute(params, input, output, log, threads)


rule larvae:
    input:
        rules.larva_report.output,
        rules.larva_report.input,


DEFAULT += rules.larvae.input
