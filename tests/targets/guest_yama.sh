#!/bin/sh
# The first process of the virtual machine in which test_kernels.py runs.
mount -t proc proc /proc
mount -t devtmpfs dev /dev
echo 1 >/proc/sys/kernel/yama/ptrace_scope
echo 'user:x:1000:1000::/tmp:/bin/sh' >/etc/passwd
chmod 1777 /tmp

su user <<'END'
cd /tmp
echo "## bootstrap"
profagent --check
echo "## stranger"
python3 /acts.py busy | { read -r pid; profctl record --pid "$pid" --duration 2; kill "$pid"; }
echo "## child"
profctl record --out child -- sh -c 'python3 /acts.py busy 3; true'
echo "## orphan"
profctl record --out orphan -- sh -c '(python3 /acts.py busy 3 &) | cat'
echo "## within"
python3 /own_profile.py family 2 && profctl report run
echo "## end"
END
poweroff -f
