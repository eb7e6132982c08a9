# `make rpm` builds this. Slurm loads only plugins of its own release, so the package is tied to
# the one whose headers it was built with, and holds back an upgrade until it is built again.
%global slurm_release %(echo '#include <slurm/slurm_version.h>' | cc %{?slurm_prefix:-I%{slurm_prefix}/include} -E -dM - | sed -n 's/.*SLURM_VERSION_NUMBER 0x\\(..\\)\\(..\\).*/0x\\1 0x\\2/p' | xargs -r printf '%%d.%%02d')
%global plugin_dir /usr/lib/heptare
%global make_options PREFIX=/usr %{?slurm_prefix:SLURM_PREFIX=%{slurm_prefix}}
%global debug_package %{nil}

Name:          heptare-slurm
Version:       0.1.0
Release:       1.slurm%{slurm_release}%{?dist}
Summary:       Isolates Slurm jobs, and records what that costs
License:       Apache-2.0
Source0:       heptare-plugins.tar.gz
BuildRequires: gcc make glibc-static slurm-devel
Requires:      slurm >= %{slurm_release}
Conflicts:     slurm >= %{slurm_release}.999

%description
A SPANK plugin that adds --isolate to srun, sbatch and salloc, and its launcher.
`heptare plugin render` writes its configuration.

%prep
%setup -q -c

%build
# The distribution's own flags do not suit a static program. The Makefile has its own hardening.
unset CFLAGS LDFLAGS
make -C slurm %{make_options}

%install
unset CFLAGS LDFLAGS
make -C slurm %{make_options} DESTDIR=%{buildroot} install

%files
%{plugin_dir}
%dir /var/spool/heptare
%dir %attr(0700, root, root) /var/spool/heptare/slurm
%dir %attr(1777, root, root) /var/spool/heptare/htcondor
%dir %attr(1777, root, root) /var/lib/heptare
