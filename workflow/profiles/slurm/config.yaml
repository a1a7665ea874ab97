# --profile profiles/slurm. Each rule declares its own threads, memory and run time.
executor: slurm
jobs: 100
latency-wait: 60
# Where the cluster has no default partition or account, name them:
# default-resources:
#   slurm_partition: short
#   slurm_account: my-lab
