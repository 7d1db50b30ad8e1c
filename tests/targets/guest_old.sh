#!/bin/sh
# The first process of the virtual machine in which test_kernels.py tries an old kernel.
mount -t proc proc /proc
mount -t devtmpfs dev /dev
echo 1 >/proc/sys/kernel/printk
cd /tmp || exit
mkfifo ready
python3 -S /acts.py clearing >ready &
read -r job <ready
echo "## record"
profctl record --rate 20 --duration 2 --native --out run --pid "$job"
echo "## heap"
profctl heap --pid "$job" --json
kill "$job"
echo "## report"
profctl report run --json
echo "## stacks"
profctl export run --format raw
echo "## end"
poweroff -f
