# make install [PREFIX=/usr/local] [SLURM_PREFIX=/usr]     or: make uninstall, rpm or deb
# Build it against the Slurm release that is to load it.
SLURM_PREFIX ?= /usr
CPPFLAGS += -I$(SLURM_PREFIX)/include
SCHEDULER := slurm
PLUGIN := heptare.so
SUMMARY := Isolates Slurm jobs, and records what that costs
SETTING := plugstack.conf

# Slurm loads only plugins of its own release. So a package is tied to the one whose headers it was
# built with, and holds back an upgrade until it is built again. slurm-smd is SchedMD's own package.
RELEASE = $(shell $(CC) -E -dM $(SLURM_PREFIX)/include/slurm/slurm_version.h | \
	sed -n 's/.*SLURM_VERSION_NUMBER 0x\(..\)\(..\).*/0x\1 0x\2/p' | xargs -r printf '%d.%02d')
RPM_DEFINES = --define "slurm_prefix $(SLURM_PREFIX)" --define "slurm_release $(RELEASE)"
DEB_REVISION = 1+slurm$(RELEASE)
DEB_DEPENDS = , slurm-wlm-basic-plugins (>= $(RELEASE)) | slurm-smd (>= $(RELEASE))
DEB_FIELDS = 'Breaks: slurm-wlm-basic-plugins (>= $(RELEASE).999), slurm-smd (>= $(RELEASE).999)'
include ../launcher/launcher.mk

$(BUILD)/$(PLUGIN): $(wildcard *.[ch]) $(POLICY) $(SLURM_PREFIX)/include/slurm/spank.h $(BUILD)/flags
	$(COMPILE) -shared -fPIC -fvisibility=hidden -Wl,-Bsymbolic $(filter %.c,$^) -o $@

rpm deb: $(SLURM_PREFIX)/include/slurm/spank.h

$(SLURM_PREFIX)/include/slurm/spank.h:
	@echo "error: there is no $@" >&2
	@echo "  fix: install slurm-devel or libslurm-dev, or name SLURM_PREFIX" >&2
	@exit 1
