# make install [PREFIX=/usr/local] [ARMS=/etc/heptare/arms]
include ../launcher/launcher.mk

all: $(BUILD)/heptare-job-wrapper

$(BUILD)/heptare-job-wrapper: $(wildcard *.[ch]) $(LAUNCHING) $(BUILD)/flags
	$(COMPILE) $(STATIC) $(filter %.c,$^) -o $@

install: all install-launcher
	install -m 755 $(BUILD)/heptare-job-wrapper $(DESTDIR)$(LIBDIR)/heptare-job-wrapper
	@echo "Next: heptare plugin render PLAN, which prints the line for HTCondor's configuration."
