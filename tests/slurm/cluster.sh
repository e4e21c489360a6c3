#!/usr/bin/env bash
# Run a command beside a real one-node SLURM: tests/slurm/cluster.sh COMMAND [ARGUMENT...]
#
# The cluster lives in namespaces of its own. Its only network is loopback, and its config is
# mounted over /etc/slurm for these processes alone, so a real cluster is neither seen nor touched.
set -euo pipefail

fail() {
    echo "$0: $1" >&2
    exit 1
}

if [[ ${1-} != --inside ]]; then
    (($#)) || fail "give a command to run"
    ((EUID == 0)) || fail "needs root, for the namespaces and for slurmd"
    for program in slurmctld slurmd sbatch munged mungekey ip unshare; do
        command -v "$program" >/dev/null ||
            fail "no $program: apt-get install slurmctld slurmd slurm-client munge iproute2"
    done
    exec unshare --net --mount --propagation private "$BASH" "$0" --inside "$@"
fi
shift
[[ $(readlink /proc/self/ns/mnt) != "$(readlink "/proc/$PPID/ns/mnt")" ]] ||
    fail "--inside is not for use by hand"

unset "${!SLURM_@}" "${!SBATCH_@}"
state=$(mktemp -d /tmp/datafree-slurm.XXXXXX)
daemons=()

stop() {
    local status=$?
    set +e
    if ((${#daemons[@]} == 3)); then
        timeout 10 scancel --user root
        for _ in {1..50}; do
            [[ $(timeout 5 squeue --noheader) ]] || break
            sleep 0.2
        done
    fi
    for ((last = ${#daemons[@]} - 1; last >= 0; last--)); do
        kill "${daemons[last]}"
        wait "${daemons[last]}"
    done
    ((status == 0)) || tail -n 15 "$state"/*.log >&2
    rm -rf "$state"
    exit "$status"
}
trap stop EXIT
trap 'exit 130' INT TERM

# In a session of its own, so that Ctrl-C reaches the command and leaves the daemons to `stop`.
start() {
    setsid "$@" >"$state/$1.log" 2>&1 </dev/null &
    daemons+=($!)
}

await() {
    local deadline=$((SECONDS + 60))
    until "$@" 2>/dev/null; do
        ((SECONDS < deadline)) || fail "the cluster did not start"
        sleep 0.2
    done
}

node_is_idle() {
    [[ $(sinfo --noheader --format %T) == idle ]]
}

# Name look-ups fail where 127.0.0.1 is the only address.
ip link set lo up
ip address add 127.0.0.2/8 dev lo

host=$(hostname --short)
chmod 755 "$state"
mkdir "$state"/{etc,controller,node}
cat >"$state/etc/slurm.conf" <<CONF
ClusterName=datafree
SlurmctldHost=$host(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$state/munge.socket
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation=$state/controller
SlurmdSpoolDir=$state/node
SlurmctldPidFile=$state/slurmctld.pid
SlurmdPidFile=$state/slurmd.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SchedulerParameters=batch_sched_delay=0
ReturnToService=2
KillWait=5
MinJobAge=3600
$(slurmd -C | head -n 1) NodeAddr=127.0.0.1
PartitionName=main Nodes=ALL Default=YES
CONF
# SLURM_CONF would not do: Snakemake drops it before it calls srun.
mount --bind "$state/etc" /etc/slurm

mungekey --create --keyfile "$state/munge.key"
start munged --foreground --key-file "$state/munge.key" --socket "$state/munge.socket" \
    --pid-file "$state/munged.pid" --seed-file "$state/munged.seed"
await test -S "$state/munge.socket"
start slurmctld -D
start slurmd -D
await node_is_idle

DATAFREE_TEST_CLUSTER=1 "$@"
