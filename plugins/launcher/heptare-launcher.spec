# `make rpm` builds this beside either plugin's package. A node may have both plugins.
%global debug_package %{nil}

Name:          heptare-launcher
Version:       %{heptare_version}
Release:       1%{?dist}
Summary:       Starts jobs in isolation, for heptare's scheduler plugins
License:       Apache-2.0
Source0:       heptare-plugins.tar.gz
BuildRequires: gcc make glibc-static

%description
The static launcher, and the folders for the records of jobs and for the runtimes' own files.

%prep
%setup -q -c

%build
# The distribution's own flags do not suit a static program. The Makefile has its own hardening.
unset CFLAGS LDFLAGS
make -C htcondor PREFIX=/usr build/heptare-isolate

%install
unset CFLAGS LDFLAGS
make -C htcondor PREFIX=/usr DESTDIR=%{buildroot} install-launcher

%files
/usr/lib/heptare
%dir /var/spool/heptare
%dir %attr(0700, root, root) /var/spool/heptare/slurm
%dir %attr(1777, root, root) /var/spool/heptare/htcondor
%dir %attr(1777, root, root) /var/lib/heptare
