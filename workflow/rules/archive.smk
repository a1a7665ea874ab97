# Everything that the default target builds, in one file that `markovlab verify` can check.

# Files are named, not collected from results/, where some may be left from another config.
ARCHIVED = [
    *DEFAULT,
    *(expand(rules.study_model.output, model=MODELS) if "study" in config else []),
]


def source(wildcards):
    from markovlab.pipeline.archive import source_of
    from markovlab.pipeline import ROOT

    return source_of(ROOT)


rule archive:
    input:
        files=sorted({str(path) for path in ARCHIVED if not path.startswith("results/work/")}),
    output:
        archive="results/archive.zip",
    log:
        "results/logs/archive/archive.log",
    localrule: True
    threads: 1
    params:
        **step("archive", config=config, source=source),
    run:
        execute(params, input, output, log, threads)
