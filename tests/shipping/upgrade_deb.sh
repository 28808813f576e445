#!/usr/bin/env bash
# In a lab guest: runs one package's service under a real systemd, and upgrades it to another.
#   upgrade_deb.sh OLD_PACKAGE NEW_PACKAGE RESULT_FOLDER
set -euo pipefail
# shellcheck source=lab/guest/only-in-guest
. "${0%/*}/../../lab/guest/only-in-guest"
# shellcheck source=tests/support/systemd.sh
. "${0%/*}/../support/systemd.sh"
old=$1 new=$2 results=$3

# The port is not the default, so an answer shows that the settings are in force.
metrics_have() {
  /run/busybox wget -q -O "$results/$1.txt" http://127.0.0.1:9800/metrics 2>/dev/null && grep -q "$2" "$results/$1.txt"
}
history_has() { verbena history --json >"$results/history.json" && grep -q "$1" "$results/history.json"; }

install_deb "$old"
sed -i 's/^\[source\]$/&\ntimeout = "2m"/; s/127.0.0.1:9742/127.0.0.1:9800/' /etc/verbena/verbena.toml
cp /etc/verbena/verbena.toml "$results/before.toml"

hide_hosts_units
printf '%s\n' '[Service]' Type=forking 'ExecStart=/run/hold rxe0 --qps 3 --detach' >/etc/systemd/system/old-job.service
printf '%s\n' '[Unit]' 'Wants=old-job.service verbena-agent.service' >/etc/systemd/system/node.target
start_systemd node.target
await metrics_have before unit:old-job.service
await history_has unit:old-job.service
inside systemctl stop old-job.service
await eval '! metrics_have before "verbena_job_resources.*old-job"'

inside dpkg --admindir /run/dpkg --force-depends --force-confdef --install "$new" </dev/null
await metrics_have after "version=\"$(dpkg-deb --field "$new" Version)\""
cp /etc/verbena/verbena.toml "$results/after.toml"
verbena history --json >"$results/history.json"
trap - EXIT
