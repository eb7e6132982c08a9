# `make rpm` builds this. The wrapper uses nothing of HTCondor's, so it suits every release.
%global debug_package %{nil}

Name:          heptare-htcondor
Version:       %{heptare_version}
Release:       1%{?dist}
Summary:       Isolates HTCondor jobs, and records what that costs
License:       Apache-2.0
Source0:       heptare-plugins.tar.gz
BuildRequires: gcc make glibc-static
Requires:      heptare-launcher = %{version}

%description
A USER_JOB_WRAPPER that runs jobs under an arm. `heptare plugin render` writes its configuration.

%prep
%setup -q -c

%build
# The distribution's own flags do not suit a static program. The Makefile has its own hardening.
unset CFLAGS LDFLAGS
make -C htcondor PREFIX=/usr

%install
unset CFLAGS LDFLAGS
make -C htcondor PREFIX=/usr DESTDIR=%{buildroot} install-plugin

%files
/usr/lib/heptare/heptare-job-wrapper
