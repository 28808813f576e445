# shellcheck shell=bash
# For scripts in a lab guest that install a Debian package and run its unit under a real systemd.

install "$(command -v hold)" /run/hold
export PATH=/usr/sbin:/usr/bin:/sbin:/bin
cd / || exit

await() {
  local deadline=$((SECONDS + 240))
  until "$@"; do
    ((SECONDS < deadline)) || { echo "gave up waiting for: $*" >&2 && exit 1; }
    sleep 0.5
  done
}

# The host's own database is large, and slow to read under emulation.
install_deb() {
  mkdir -p /run/dpkg/{info,updates}
  dpkg --admindir /run/dpkg --force-depends --force-confnew --install "$1" 2>/run/dpkg.log ||
    { cat /run/dpkg.log >&2 && exit 1; }
}

hide_hosts_units() {
  local folder
  for folder in /etc/systemd/system /lib/systemd/system-generators /lib/systemd/system/*.wants; do
    [[ ! -d $folder ]] || /run/busybox mount -t tmpfs tmpfs "$folder"
  done
}

# start_systemd UNIT: it must be process 1, so it gets a pid namespace, which `inside COMMAND...` enters.
start_systemd() {
  mkdir /etc/systemd/system/service.d
  printf '%s\n' '[Service]' StandardOutput=append:/run/units.log TimeoutStartSec=240 \
    >/etc/systemd/system/service.d/lab.conf
  # Credentials reach a service through shared mounts, which systemd leaves to a container's manager.
  container=lab unshare --pid --fork --mount-proc --propagation shared /lib/systemd/systemd --unit "$1" &
  namespace=$!
  trap 'cat /run/units.log; inside systemctl --no-pager status verbena-agent.service || true' EXIT
}

inside() { nsenter --pid="/proc/$namespace/ns/pid_for_children" --mount="/proc/$namespace/ns/mnt" "$@"; }
