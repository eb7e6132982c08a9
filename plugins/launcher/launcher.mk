# What the Makefiles for Slurm and HTCondor share. Each names its file in PLUGIN.
PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib/heptare
ARMS ?= /etc/heptare/arms
VARDIR ?= /var
BUILD ?= build

CFLAGS ?= -O2 -g
HARDENING := -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2 -fstack-protector-strong \
	-fstack-clash-protection -Wl,-z,relro,-z,now,-z,noexecstack
WARNINGS := -Wall -Wextra -Wconversion -Wformat=2 -Wno-format-nonliteral -Wno-unused-parameter
COMPILE = $(CC) -std=gnu11 -D_GNU_SOURCE $(WARNINGS) $(HARDENING) $(CPPFLAGS) $(CFLAGS) \
	-DARMS='"$(ARMS)"' -DLAUNCHER='"$(LIBDIR)/heptare-isolate"'
# Static, so that it starts in any image, and obeys no LD_PRELOAD.
STATIC ?= -static-pie -fPIE

POLICY := $(wildcard ../policy/*.[ch]) ../process/emulator.h
LAUNCHING := $(filter-out %/main.c,$(wildcard ../launcher/*.[ch] ../process/*.[ch])) $(POLICY)

.PHONY: all install install-launcher install-plugin uninstall clean FORCE
all: $(BUILD)/heptare-isolate $(BUILD)/$(PLUGIN)

# Changes when a path or a flag does, which `make install PREFIX=...` after `make` must notice.
$(BUILD)/flags: FORCE
	@mkdir -p $(BUILD)
	@echo $(COMPILE) $(STATIC) | cmp -s - $@ || echo $(COMPILE) $(STATIC) >$@

$(BUILD)/heptare-isolate: ../launcher/main.c $(LAUNCHING) $(BUILD)/flags
	$(COMPILE) $(STATIC) $(filter %.c,$^) -o $@

install: install-launcher install-plugin
	@echo "Next: heptare plugin render PLAN, which prints the lines for $(SETTING)."

install-plugin: $(BUILD)/$(PLUGIN)
	install -D -m 755 $< $(DESTDIR)$(LIBDIR)/$(PLUGIN)

install-launcher: $(BUILD)/heptare-isolate
	install -D -m 755 $< $(DESTDIR)$(LIBDIR)/heptare-isolate
	install -d -m 755 $(DESTDIR)$(VARDIR)/spool/heptare
	install -d -m 700 $(DESTDIR)$(VARDIR)/spool/heptare/slurm
	install -d -m 1777 $(addprefix $(DESTDIR)$(VARDIR)/,spool/heptare/htcondor lib/heptare)

# The launcher and the folders go with the last plugin, and a folder only if it is empty.
OWN_FOLDERS := $(LIBDIR) $(addprefix $(VARDIR)/,spool/heptare/slurm spool/heptare/htcondor \
	spool/heptare lib/heptare)
uninstall:
	rm -f $(DESTDIR)$(LIBDIR)/$(PLUGIN)
	@set -e; \
	if [ ! -e $(DESTDIR)$(LIBDIR)/heptare.so ] && [ ! -e $(DESTDIR)$(LIBDIR)/heptare-job-wrapper ]; then \
		rm -f $(DESTDIR)$(LIBDIR)/heptare-isolate; \
		for folder in $(addprefix $(DESTDIR),$(OWN_FOLDERS)); do \
			[ ! -d $$folder ] || rmdir --ignore-fail-on-non-empty $$folder; \
		done; \
	fi
	@echo "The records and the arms file are kept. Take heptare's lines out of $(SETTING)."

clean:
	rm -rf $(BUILD)

include ../launcher/packages.mk
