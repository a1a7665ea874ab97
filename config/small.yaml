# Laid over config.yaml, for tests: snakemake --cores 2 --configfile config/small.yaml
seed: 2008
