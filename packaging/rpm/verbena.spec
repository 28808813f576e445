# make-rpm defines the macros verbena_version and verbena_tree.

# Debian's rpm must write what RHEL 8's can read, also in FIPS mode, and must leave the files as they are.
%global _binary_payload w6.xzdio
%global _binary_filedigest_algorithm 8
%global _build_id_links none
%global __os_install_post %{nil}
%global debug_package %{nil}

Name: verbena
Version: %{verbena_version}
Release: 1
Summary: Status, resource owners, preflight and transfers for RDMA nodes
License: Apache-2.0 AND GPL-3.0-or-later
Recommends: ca-certificates, libibverbs, librdmacm

%description
verbena shows the state and traffic of a node's RDMA devices and who holds
their resources, checks that the node is ready for a job, and measures links.
Its agent serves Prometheus metrics, raises alarms and keeps a history.

%install
cp -R "%{verbena_tree}/." "%{buildroot}"
mkdir -p "%{buildroot}/usr/share/licenses"
mv "%{buildroot}/usr/share/doc/verbena/licences" "%{buildroot}/usr/share/licenses/verbena"
rm "%{buildroot}/usr/share/doc/verbena/copyright"

%files
/usr/bin/verbena
/usr/lib/systemd/system/verbena-agent.service
/usr/lib/systemd/system/verbena-cables.service
/usr/lib/systemd/system/verbena-cables.timer
/usr/share/bash-completion/completions/verbena
/usr/share/man/man1/verbena.1.gz
/usr/share/verbena
%doc /usr/share/doc/verbena
%license /usr/share/licenses/verbena
%dir /etc/verbena
%config(noreplace) /etc/verbena/verbena.toml

# These are in Lua so that they also run in a node image that has no shell yet. arg[2] is the number of
# versions that will be installed afterwards. The agent is opt-in, so nothing is started.
%post -p <lua>
if posix.access("/run/systemd/system") then
  os.execute("systemctl daemon-reload; systemctl try-restart verbena-agent.service")
end

%preun -p <lua>
if tonumber(arg[2]) == 0 and posix.access("/run/systemd/system") then
  os.execute("systemctl disable --now verbena-agent.service")
end

%postun -p <lua>
if posix.access("/run/systemd/system") then os.execute("systemctl daemon-reload") end
