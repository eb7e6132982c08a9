# What the Makefiles for Slurm and HTCondor share.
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

POLICY := $(wildcard ../policy/*.[ch])
LAUNCHING := $(filter-out %/main.c,$(wildcard ../launcher/*.[ch] ../process/*.[ch])) $(POLICY)

.PHONY: all install install-launcher clean FORCE
all: $(BUILD)/heptare-isolate

# Changes when a path or a flag does, which `make install PREFIX=...` after `make` must notice.
$(BUILD)/flags: FORCE
	@mkdir -p $(BUILD)
	@echo $(COMPILE) $(STATIC) | cmp -s - $@ || echo $(COMPILE) $(STATIC) >$@

$(BUILD)/heptare-isolate: ../launcher/main.c $(LAUNCHING) $(BUILD)/flags
	$(COMPILE) $(STATIC) $(filter %.c,$^) -o $@

install-launcher: $(BUILD)/heptare-isolate
	install -D -m 755 $< $(DESTDIR)$(LIBDIR)/heptare-isolate
	install -d -m 755 $(DESTDIR)$(VARDIR)/spool/heptare
	install -d -m 700 $(DESTDIR)$(VARDIR)/spool/heptare/slurm
	install -d -m 1777 $(addprefix $(DESTDIR)$(VARDIR)/,spool/heptare/htcondor lib/heptare)

clean:
	rm -rf $(BUILD)
