# Groups of animals, from their files to a report. Each job covers every animal, and keeps its
# fits in results/work/study/kept, so that a new animal costs only its group and its tests.

from markovlab.pipeline.studies import (
    design,
    hypotheses,
    model_only,
    outputs,
    reading,
    rivals,
    settings_of_tests,
)

STUDY = config["study"]
MODELS = STUDY["models"]
STEPS = "results/work/study/steps.parquet"
with lifecycle.input_errors():
    AWAITED, STAMPS = data_sources(STUDY["data"], downloads="larvae" in config)
    READING = reading(STUDY)
OUTPUTS = outputs(STUDY, "{model}")


wildcard_constraints:
    model="|".join(MODELS),


rule study_prepare:
    input:
        AWAITED,
    output:
        steps=STEPS,
        checks=table("study_data"),
        notes="results/work/study/notes.json",
    log:
        "results/logs/study/prepare.log",
    threads: 1
    resources:
        mem_mb=4000,
        runtime=30,
    params:
        **step("study.prepare", **READING),
        stamps=STAMPS,
    run:
        execute(params, input, output, log, threads)


rule study_model:
    input:
        COMPILED if any("streams" in model for model in MODELS.values()) else [],
        steps=STEPS,
    output:
        **OUTPUTS["model"],
        fits=directory("results/fits/{model}"),
    log:
        "results/logs/study/{model}.model.log",
    threads: 4
    resources:
        mem_mb=4000,
        runtime=480,
    params:
        **step(
            "study.model",
            name=lambda wildcards: wildcards.model,
            spec=lambda wildcards: model_only(MODELS[wildcards.model]),
            settings=lambda wildcards: settings_of_tests(STUDY, wildcards.model),
            seed=SEED,
        ),
    run:
        execute(params, input, output, log, threads)


if "design" in STUDY:

    rule study_design:
        input:
            steps=STEPS,
            animals=rules.study_model.output.animals,
        output:
            **OUTPUTS["design"],
        log:
            "results/logs/study/{model}.design.log",
        threads: 4
        resources:
            mem_mb=4000,
            runtime=480,
        params:
            **step(
                "study.design",
                name=lambda wildcards: wildcards.model,
                spec=lambda wildcards: model_only(MODELS[wildcards.model]),
                design=design(STUDY),
                hypotheses=lambda wildcards: hypotheses(STUDY, wildcards.model),
                draws=STUDY["tests"]["draws"],
                level=STUDY["level"],
                seed=SEED,
            ),
        run:
            execute(params, input, output, log, threads)


rule study_figures:
    input:
        **rules.study_model.output,
        **OUTPUTS["design"],
        notes=rules.study_prepare.output.notes,
        steps=STEPS,
    output:
        **OUTPUTS["figures"],
        folder=directory("results/figures/study_{model}"),
    log:
        "results/logs/study/{model}.figures.log",
    threads: 1
    resources:
        mem_mb=4000,
        runtime=30,
    params:
        **step("study.figures", name=lambda wildcards: wildcards.model, study=STUDY | {"title": ""}),
    run:
        execute(params, input, output, log, threads)


STUDY_RESULTS = {
    "data_checks": rules.study_prepare.output.checks,
    "data_notes": rules.study_prepare.output.notes,
    "model_files": expand(
        [*rules.study_model.output, *OUTPUTS["design"].values(), *rules.study_figures.output],
        model=MODELS,
    ),
}

if RIVALS := rivals(STUDY):

    rule study_choice:
        input:
            steps=STEPS,
            animals=expand(
                rules.study_model.output.animals, model=[name for own in RIVALS for name in own]
            ),
        output:
            ranking=table("study_choice"),
        log:
            "results/logs/study/choice.log",
        threads: 4
        resources:
            mem_mb=4000,
            runtime=480,
        params:
            **step("study.choice", rivals=RIVALS, seed=SEED),
        run:
            execute(params, input, output, log, threads)

    STUDY_RESULTS["choice_table"] = rules.study_choice.output.ranking


rule study_report:
    input:
        **STUDY_RESULTS,
    output:
        page="results/reports/study.html",
        answer_text=lifecycle.ANSWER.as_posix(),
    log:
        "results/logs/study/report.log",
    threads: 1
    resources:
        mem_mb=1000,
        runtime=10,
    params:
        **notebooks("study", study=STUDY, seed=SEED),
    run:
        execute(params, input, output, log, threads)


rule study:
    input:
        rules.study_report.output,
        rules.study_report.input,


# The report on the paper's larvae holds this one.
if "larvae" not in config:
    DEFAULT += rules.study.input
