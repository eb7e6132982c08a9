# `make rpm` builds this. Slurm loads only plugins of its own release, so the package is tied to
# the one whose headers it was built with, and holds back an upgrade until it is built again.
%global make_options PREFIX=/usr %{?slurm_prefix:SLURM_PREFIX=%{slurm_prefix}}
%global debug_package %{nil}

Name:          heptare-slurm
Version:       %{heptare_version}
Release:       1.slurm%{slurm_release}%{?dist}
Summary:       Isolates Slurm jobs, and records what that costs
License:       Apache-2.0
Source0:       heptare-plugins.tar.gz
BuildRequires: gcc make glibc-static slurm-devel
Requires:      heptare-launcher = %{version}
Requires:      slurm >= %{slurm_release}
Conflicts:     slurm >= %{slurm_release}.999

%description
A SPANK plugin that adds --isolate to srun, sbatch and salloc.
`heptare plugin render` writes its configuration.

%prep
%setup -q -c

%build
# The distribution's own flags do not suit a static program. The Makefile has its own hardening.
unset CFLAGS LDFLAGS
make -C slurm %{make_options}

%install
unset CFLAGS LDFLAGS
make -C slurm %{make_options} DESTDIR=%{buildroot} install-plugin

%files
/usr/lib/heptare/heptare.so
