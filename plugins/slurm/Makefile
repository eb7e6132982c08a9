# make install [PREFIX=/usr/local] [SLURM_PREFIX=/usr]     or: make rpm
# Build it against the Slurm release that is to load it.
SLURM_PREFIX ?= /usr
CPPFLAGS += -I$(SLURM_PREFIX)/include
include ../launcher/launcher.mk

.PHONY: rpm
all: $(BUILD)/heptare.so

$(BUILD)/heptare.so: $(wildcard *.[ch]) $(POLICY) $(SLURM_PREFIX)/include/slurm/spank.h $(BUILD)/flags
	$(COMPILE) -shared -fPIC -fvisibility=hidden -Wl,-Bsymbolic $(filter %.c,$^) -o $@

$(SLURM_PREFIX)/include/slurm/spank.h:
	@echo "error: there is no $@" >&2
	@echo "  fix: install slurm-devel or libslurm-dev, or name SLURM_PREFIX" >&2
	@exit 1

install: all install-launcher
	install -m 755 $(BUILD)/heptare.so $(DESTDIR)$(LIBDIR)/heptare.so
	@echo "Next: heptare plugin render PLAN, which prints the line for plugstack.conf."

rpm: $(SLURM_PREFIX)/include/slurm/spank.h
	mkdir -p $(BUILD)/rpm/SOURCES
	tar -C .. --exclude=build -czf $(BUILD)/rpm/SOURCES/heptare-plugins.tar.gz \
		slurm htcondor launcher policy process
	MAKEFLAGS= BUILD=build rpmbuild -bb --define "_topdir $(abspath $(BUILD))/rpm" \
		--define "slurm_prefix $(SLURM_PREFIX)" $(RPMFLAGS) heptare-slurm.spec
