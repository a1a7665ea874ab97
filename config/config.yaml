# Both papers at full replication. docs/config.md lists every key.
# Leave a section out to skip its stage.
version: 1
seed: 2008
