# shellcheck shell=bash
# ensure_packages LIST...: installs the packages that the lists name and this machine lacks.
# A list has one Debian package a line, optionally for one architecture ("name [amd64]"), and # comments.
# scripts/packages/other-names.txt has their names elsewhere.

other_names=$(dirname "$(realpath "${BASH_SOURCE[0]}")")/../packages/other-names.txt

# Prints debian, ubuntu, rhel (up to 9), rhel10 (and later), or other.
distribution() (
  # shellcheck source=/dev/null
  source "${OS_RELEASE:-/etc/os-release}" 2>/dev/null || true
  case " ${ID-} ${ID_LIKE-} " in
    *" ubuntu "*) echo ubuntu ;;
    *" debian "*) echo debian ;;
    *" rhel "* | *" centos "* | *" fedora "*) if [[ ${VERSION_ID-} =~ ^[89]($|\.) ]]; then echo rhel; else echo rhel10; fi ;;
    *) echo other ;;
  esac
)

# RHEL 8 and 9 keep their newer compiler apart.
[[ $(distribution) != rhel ]] || PATH=/opt/rh/gcc-toolset-14/root/usr/bin:$PATH

listed_packages() {
  local arch
  arch=$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')
  sed -e 's/#.*//' -e "s/\[$arch\]//" -e '/\[/d' "$@" | awk -v here="$(distribution)" '
    FILENAME != "-" { if (!/^#/ && index(here, $2) == 1) other[$1] = $0; next }
    !NF { next }
    !($1 in other) { print $1; next }
    { count = split(other[$1], words) }
    count == 2 { print "This distribution has no " $1 ", so what needs it will not run." >"/dev/stderr" }
    { for (i = 3; i <= count; i++) print words[i] }' "$other_names" - | sort -u
}

installed_packages() {
  case $(distribution) in
    rhel*) rpm -qa --queryformat '%{NAME}\n' ;;
    *) dpkg-query -Wf '${db:Status-Status} ${Package}\n' | sed -n 's/^installed //p' ;;
  esac | sort -u
}

as_root() {
  if [[ $EUID == 0 ]]; then "$@"; else sudo "$@"; fi
}

# The tests start their own servers on loopback, so packages should not start theirs.
install_with_apt() (
  local policy=/usr/sbin/policy-rc.d
  # A source that is out of reach matters only if a package is then not found.
  as_root apt-get update -qq || true
  if [[ ! -e $policy ]]; then
    trap 'as_root rm -f /usr/sbin/policy-rc.d' EXIT
    as_root sh -c "printf '#!/bin/sh\nexit 101\n' >$policy && chmod 755 $policy"
  fi
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends -o DPkg::Lock::Timeout=300 "$@" >/dev/null
)

install_with_dnf() {
  as_root dnf install -y -q --setopt=install_weak_deps=False "$@" && return
  echo "Several of these are in the EPEL and CRB repositories. Turn those on, and run this again." >&2
  return 1
}

ensure_packages() {
  local missing tool=apt
  case $(distribution) in
    other)
      echo "Nothing is installed for you on this distribution. You need its equivalents of Debian's:" >&2
      listed_packages "$@" | paste -sd ' ' | fold -sw 100 >&2
      return
      ;;
    rhel*) tool=dnf ;;
  esac
  mapfile -t missing < <(comm -23 <(listed_packages "$@") <(installed_packages))
  [[ ${#missing[@]} -gt 0 ]] || return 0
  if [[ $EUID != 0 ]] && ! command -v sudo >/dev/null; then
    echo "There is no sudo here. Ask for: $tool install ${missing[*]}" >&2
    return 1
  fi
  echo "Installing ${missing[*]}" >&2
  "install_with_$tool" "${missing[@]}"
}

ensure_lab() { ensure_packages lab/packages.txt; }
