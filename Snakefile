# Both papers, or a study of your own. Each section of the config turns on one stage.

from markovlab.pipeline import lifecycle
from markovlab.pipeline.config import read_config

config = read_config(overrides=config)

# What the default target builds. Each stage adds to it.
DEFAULT = []


include: "workflow/rules/common.smk"


for stage in "study", "larvae", "simulations", "calibration", "chains":
    if stage in config:

        include: f"workflow/rules/{stage}.smk"


if {"larvae", "simulations", "chains"} & set(config):

    include: "workflow/rules/ledger.smk"


include: "workflow/rules/archive.smk"


rule all:
    default_target: True
    input:
        DEFAULT,


onstart:
    lifecycle.start()


onsuccess:
    lifecycle.report_time()


onerror:
    lifecycle.report_errors()
