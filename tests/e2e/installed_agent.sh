#!/usr/bin/env bash
# In a lab guest: installs the Debian package, and runs its hardened unit under a real systemd.
#   installed_agent.sh PACKAGE RESULT_FOLDER
set -euo pipefail
# shellcheck source=lab/guest/only-in-guest
. "${0%/*}/../../lab/guest/only-in-guest"
package=$1 results=$2
hold=$(command -v hold)
export PATH=/usr/sbin:/usr/bin:/sbin:/bin
cd /

await() {
  local deadline=$((SECONDS + 240))
  until "$@"; do
    ((SECONDS < deadline)) || { echo "gave up waiting for: $*" >&2 && exit 1; }
    sleep 0.5
  done
}
get() { /run/busybox wget -q -O "$results/$1" "http://127.0.0.1:9742/$2" 2>/dev/null; }
metrics_have() { get metrics metrics && grep -q "$1" "$results/metrics"; }

# The host's own database is large, and slow to read under emulation.
mkdir -p /run/dpkg/{info,updates}
dpkg --admindir /run/dpkg --force-depends --force-confnew --install "$package" 2>/run/dpkg.log ||
  { cat /run/dpkg.log >&2 && exit 1; }
# Emulation on a busy host can outlast the usual timeout.
sed -i 's/^\[source\]$/&\ntimeout = "2m"/' /etc/verbena/verbena.toml
verbena status --timeout 2m --window 0 --json >"$results/status.json"

# systemd must be process 1, so it gets a pid namespace. None of the host's services start in it.
for folder in /etc/systemd/system /lib/systemd/system-generators /lib/systemd/system/*.wants; do
  [[ ! -d $folder ]] || /run/busybox mount -t tmpfs tmpfs "$folder"
done
install "$hold" /run/hold
cat >/etc/systemd/system/train.service <<'UNIT'
[Unit]
Wants=verbena-agent.service
Before=verbena-agent.service
[Service]
Type=forking
ExecStart=/run/hold rxe0 --qps 3 --mrs 5 --detach
UNIT
mkdir /etc/systemd/system/service.d
printf '%s\n' '[Service]' StandardOutput=append:/run/units.log TimeoutStartSec=240 \
  >/etc/systemd/system/service.d/lab.conf
container=lab unshare --pid --fork --mount-proc /lib/systemd/systemd --unit train.service &
namespace=$!
inside() { nsenter --pid="/proc/$namespace/ns/pid_for_children" --mount="/proc/$namespace/ns/mnt" "$@"; }
trap 'cat /run/units.log; inside systemctl --no-pager status verbena-agent.service || true' EXIT

await metrics_have 'job_id="unit:train.service"'
await metrics_have '^verbena_resource_limit{device="rxe1"'
# CPU headroom needs two readings.
await metrics_have '^verbena_headroom_cpus '
get snapshot.json api/snapshot
cp "/proc/$(</sys/fs/cgroup/system.slice/verbena-agent.service/cgroup.procs)/status" "$results/process"

echo 'this is not TOML' >>/etc/verbena/verbena.toml
inside systemctl reload verbena-agent.service
await metrics_have '^verbena_agent_reload_failed 1'
ls /var/lib/verbena/ >"$results/state"

inside dpkg --admindir /run/dpkg --purge verbena
inside systemctl is-active verbena-agent.service >"$results/after-purge" || true
ls -d /usr/bin/verbena /etc/verbena/verbena.toml /var/lib/private/verbena \
  >>"$results/after-purge" 2>/dev/null || true
trap - EXIT
