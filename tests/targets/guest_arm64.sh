#!/tools/sh
# shellcheck shell=sh disable=SC1091
# The first process of the virtual machine of support/arm64.py. Each connection gets a shell.
export PATH=/tools:/usr/bin
set -e
/tools/busybox --install -s /tools
mkdir -p /proc /sys /dev /etc /run /tmp
ln -s usr/bin usr/lib /
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t devtmpfs dev /dev
mkdir /dev/shm
for module in virtio_mmio virtio-rng failover net_failover virtio_net netfs 9pnet 9pnet_virtio 9p; do
    insmod "/modules/$module.ko"
done

# Only the last can change, so only it has no cache.
number=0 last=$(tail -n 1 /shares)
while read -r place; do
    cache=loose
    [ "$place" != "$last" ] || cache=mmap
    mkdir -p "$place"
    mount -t 9p -o "trans=virtio,msize=512000,cache=$cache" "share$number" "$place"
    number=$((number + 1))
done </shares

hostname arm64
ip link set lo up
ip link set eth0 up
ip address add 10.0.2.15/24 dev eth0
. /profile
nc -ll -p 23 -e sh &
until netstat -ltn | grep -q ':23 '; do sleep 0.1; done
echo "## up"
wait
