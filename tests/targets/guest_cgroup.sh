#!/bin/sh
# The first process of the virtual machine in which test_kernels.py runs out of memory. The kernel's
# command line gives CGROUP, the version. The limits are on the parent of the job's own cgroup.
mount -t proc proc /proc
mount -t devtmpfs dev /dev
echo 1 >/proc/sys/kernel/printk
if [ "$CGROUP" = 1 ]; then
    mount -t cgroup -o memory,cpu none /cgroup
    mkdir -p /cgroup/pod/job
    echo 128M >/cgroup/pod/memory.limit_in_bytes
    echo 50000 >/cgroup/pod/cpu.cfs_quota_us
else
    mount -t cgroup2 none /cgroup
    mkdir -p /cgroup/pod/job
    echo +memory +cpu >/cgroup/cgroup.subtree_control
    echo +memory +cpu >/cgroup/pod/cgroup.subtree_control
    echo 128M >/cgroup/pod/memory.max
    echo 50000 100000 >/cgroup/pod/cpu.max
fi

cd /tmp || exit
echo "## record"
profctl record --rate 20 --out run -- \
    sh -c 'sh -c "echo 0 >/cgroup/pod/job/cgroup.procs; exec python3 /hungry.py leak"; true'
echo "## summary"
cat run/summary.json
echo "## report"
profctl report run --json --top 1
echo "## spin"
profctl record --rate 50 --duration 6 --out spin -- \
    sh -c 'echo 0 >/cgroup/pod/job/cgroup.procs; exec timeout 6 python3 -Sc "while True: pass"'
echo "## throttled"
profctl report spin --json --top 1
echo "## contain"
# The agent is in a pod of its own, whose mounts show no cgroup of the job's.
mkdir -p /cgroup/agents/one
sh -c 'echo 0 >/cgroup/pod/job/cgroup.procs; exec python3 -Sc "while True: pass"' &
echo 0 >/cgroup/agents/one/cgroup.procs
/usr/bin/unshare --cgroup --mount --propagation unchanged sh -c "umount /cgroup; profctl record --rate 10 --duration 4 --out pod --pid $!"
kill $!
echo "## contained"
profctl report pod --json --top 1
echo "## end"
poweroff -f
