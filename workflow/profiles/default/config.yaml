# Applies to every run. A run that was killed is finished by the same command: its unfinished jobs
# start again, and the Snakefile takes a lock that dies with the process in place of Snakemake's.
rerun-incomplete: true
nolock: true
# A failed download must not stop the stages that need no data.
keep-going: true
scheduler: greedy
# A rule only hands its step to a worker process, so it needs no second Snakemake to do that.
force-use-threads: true
