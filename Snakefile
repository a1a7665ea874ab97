# Both papers, or a study of your own. Each section of the config turns on one stage.

from markovlab.pipeline import lifecycle
from markovlab.pipeline.config import read_config
from markovlab.pipeline.supervisor import Supervisor

SUPERVISOR = Supervisor(workflow)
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


SUPERVISOR.accept(config)


onstart:
    SUPERVISOR.start()


onsuccess:
    SUPERVISOR.end(succeeded=True)


onerror:
    SUPERVISOR.end(succeeded=False)
