#!/usr/bin/env bash
# Tries deploy/slurm on a one-node cluster with two virtual GPUs and an injected
# fault. Run it in an empty folder, as root, in network and process namespaces of its own.
set -euo pipefail
PATH=$PATH:/usr/sbin
deploy=$(realpath "$(dirname "$0")/../../deploy/slurm")
export SLURM_CONF=$PWD/slurm.conf

ip link set lo up
ip address add 127.0.0.2/8 dev lo # with only 127.0.0.1, getaddrinfo finds no IPv4 for Slurm
mkdir controller spool
for script in prolog health-check; do
    printf '#!/bin/bash\nCUSHION_CONF=%q exec %q\n' "$PWD/cushion.conf" "$deploy/$script" >$script
    chmod +x $script
done
cat >gres.conf <<END
Name=gpu File=/dev/null Flags=nvidia_gpu_env
Name=gpu File=/dev/zero Flags=nvidia_gpu_env
END
cat >slurm.conf <<END
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/pgid
SelectType=select/cons_tres
StateSaveLocation=$PWD/controller
SlurmdSpoolDir=$PWD/spool
SlurmctldPidFile=$PWD/slurmctld.pid
SlurmdPidFile=$PWD/slurmd.pid
GresTypes=gpu
Prolog=$PWD/prolog
HealthCheckProgram=$PWD/health-check
HealthCheckNodeState=IDLE
NodeName=node NodeAddr=127.0.0.1 NodeHostname=localhost CPUs=1 Gres=gpu:2
PartitionName=all Nodes=node Default=YES
END

export CUSHION_VIRTUAL=4 CUSHION_ROUNDS=1 CUSHION_VIRTUAL_GPUS=2
fault=sm=3,unit=fp32,bit=22

configure() {
    {
        declare -p PATH SLURM_CONF CUSHION_STATE_DIR CUSHION_{VIRTUAL,VIRTUAL_GPUS,ROUNDS}
        printf '%s\n' "$@"
    } >cushion.conf
}

await() {
    local deadline=$((SECONDS + 40))
    while ((SECONDS < deadline)); do
        [[ $(sinfo -h -N -o %T 2>/dev/null) != "$1" ]] || return 0
        sleep 0.2
    done
    tail -n 20 ./*.log >&2
    return 1
}

# Prints "right" or "wrong".
job() {
    timeout 40 srun --quiet --gres=gpu:1 cushion run --inject $fault -- check_victim
}

configure
slurmctld -D >slurmctld.log 2>&1 &
slurmd -D -N node >slurmd.log 2>&1 &
await idle
echo "unnoticed: $(job)"

configure CUSHION_INJECT=$fault CUSHION_ALLOW_FENCED=1
echo "after the prolog: $(job)"
echo "mapped: $(cushion map | sed -nE 's/^4 SMs, //p' | paste -sd '|')"

configure CUSHION_INJECT=$fault
await idle
job || echo "the job did not start"
await drained
echo "drained: $(sinfo -h -N -o %E)"

configure CUSHION_INJECT=sm=2,unit=tensor
scontrol update NodeName=node State=RESUME
sed -i '$a HealthCheckInterval=1' slurm.conf
scontrol reconfigure
await drained
echo "drained: $(sinfo -h -N -o %E)"
