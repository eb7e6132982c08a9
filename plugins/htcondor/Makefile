# make install [PREFIX=/usr/local] [ARMS=/etc/heptare/arms]     or: make uninstall, rpm or deb
SCHEDULER := htcondor
PLUGIN := heptare-job-wrapper
SUMMARY := Isolates HTCondor jobs, and records what that costs
SETTING := HTCondor's configuration
include ../launcher/launcher.mk

$(BUILD)/$(PLUGIN): $(wildcard *.[ch]) $(LAUNCHING) $(BUILD)/flags
	$(COMPILE) $(STATIC) $(filter %.c,$^) -o $@
