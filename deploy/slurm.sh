#!/usr/bin/env bash
# A private network with a node for each task. From a checkout that every machine can see:
#   scripts/acdc-node --version                 installs, while there is a way to the internet
#   sbatch deploy/slurm.sh [OPTION OF JOIN]...  the same command resumes
#
#   ACDC_BACKENDS  SPECs, separated by spaces, which go to the tasks in turn
#   ACDC_RUN       the folder for the nodes' folders and logs, and for aggregate.json
#
#SBATCH --job-name=acdc-node
#SBATCH --ntasks=4
#SBATCH --cpus-per-task=2
#SBATCH --mem-per-cpu=1G
#SBATCH --time=04:00:00
# This reaches the nodes and not this script, which then has time to aggregate.
#SBATCH --signal=TERM@120
set -euo pipefail

export ACDC_BACKENDS=${ACDC_BACKENDS:-genetic genetic:replicator genetic:bomber genetic:scanner}
export ACDC_RUN=${ACDC_RUN:-acdc-run}

run_node() {
  local backends address host peer=()
  read -ra backends <<<"$ACDC_BACKENDS"
  if ((SLURM_PROCID == 0)); then
    hostname >"$ACDC_RUN/founder-host"
  else
    until [[ -s $ACDC_RUN/node-0/address ]]; do sleep 1; done
    read -r address <"$ACDC_RUN/node-0/address"
    read -r host <"$ACDC_RUN/founder-host"
    # The founder can't know which of its interfaces the cluster routes, but its name leads there.
    peer=(--peer="$host:${address#*/tcp/}")
  fi
  exec scripts/acdc-node join "${peer[@]}" \
    --dir="$ACDC_RUN/node-$SLURM_PROCID" \
    --backend="${backends[SLURM_PROCID % ${#backends[@]}]}" \
    --secret-file="$ACDC_RUN/secret" \
    --workers="$SLURM_CPUS_PER_TASK" \
    --wait-for="$SLURM_NTASKS" \
    --log-format=json "$@"
}

mkdir -p "$ACDC_RUN"
if [[ ! -s $ACDC_RUN/secret ]]; then
  (umask 077 && od -An -N32 -tx1 /dev/urandom | tr -d ' \n' >"$ACDC_RUN/secret")
fi
# An earlier job's founder ran on another machine.
rm -f "$ACDC_RUN/node-0/address"

# This file is copied to the first machine only, so the function travels as text. A node that is
# done leaves the others running; one that fails ends the job, as they may be waiting for it.
srun --export=ALL --cpus-per-task="$SLURM_CPUS_PER_TASK" --wait=0 --kill-on-bad-exit=1 \
  --output="$ACDC_RUN/log-%t" --open-mode=append \
  bash -ec "$(declare -f run_node); run_node \"\$@\"" bash "$@"

scripts/acdc-node aggregate "$ACDC_RUN"/node-* --json >"$ACDC_RUN/aggregate.json"
