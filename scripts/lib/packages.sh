# shellcheck shell=bash
# ensure_packages LIST...: installs the Debian packages that the lists name and this machine lacks.
# A list has one package a line, optionally for one architecture ("name [amd64]"), and # comments.

listed_packages() {
  sed -e 's/#.*//' -e "s/\[$(dpkg --print-architecture 2>/dev/null || echo amd64)\]//" -e '/\[/d' "$@" |
    awk 'NF { print $1 }' | sort -u
}

as_root() {
  if [[ $EUID == 0 ]]; then "$@"; else sudo "$@"; fi
}

is_debian_12() {
  grep -qsx 'VERSION_CODENAME=bookworm' /etc/os-release
}

# The tests start their own servers on loopback, so packages should not start theirs.
install_without_starting_services() (
  local policy=/usr/sbin/policy-rc.d
  if [[ ! -e $policy ]]; then
    trap 'as_root rm -f /usr/sbin/policy-rc.d' EXIT
    printf '#!/bin/sh\nexit 101\n' | as_root install -m 755 /dev/stdin "$policy"
  fi
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends -o DPkg::Lock::Timeout=300 "$@" >/dev/null
)

ensure_packages() {
  local missing
  if ! is_debian_12; then
    echo "This is not Debian 12, so nothing is installed for you. You need the equivalents of:" >&2
    listed_packages "$@" | paste -sd ' ' | fold -sw 100 >&2
    return
  fi
  mapfile -t missing < <(comm -23 <(listed_packages "$@") \
    <(dpkg-query -Wf '${db:Status-Status} ${Package}\n' | sed -n 's/^installed //p' | sort -u))
  [[ ${#missing[@]} -gt 0 ]] || return 0
  if [[ $EUID != 0 ]] && ! command -v sudo >/dev/null; then
    echo "There is no sudo here. Ask for: apt-get install ${missing[*]}" >&2
    return 1
  fi
  echo "Installing ${missing[*]}" >&2
  as_root apt-get update -qq
  install_without_starting_services "${missing[@]}"
}

# The lab downloads its kernels with apt, and container images come without package lists.
ensure_lab() {
  ensure_packages lab/packages.txt
  if is_debian_12 && [[ -z $(apt-cache policy "linux-image-$(dpkg --print-architecture)") ]]; then
    as_root apt-get update -qq
  fi
}
