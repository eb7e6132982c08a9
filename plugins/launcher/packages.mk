# make rpm, make deb: a package of the plugin, and one of the launcher, which both plugins need.
VERSION := 0.1.0
MAINTAINER ?= root <root@localhost>
DEB_ROOT := $(abspath $(BUILD))/deb
DEB_REVISION ?= 1
RPMBUILD = MAKEFLAGS= BUILD=build rpmbuild -bb --define "_topdir $(abspath $(BUILD))/rpm" \
	--define "heptare_version $(VERSION)" $(RPM_DEFINES) $(RPMFLAGS)

.PHONY: rpm deb

rpm:
	mkdir -p $(BUILD)/rpm/SOURCES
	tar -C .. --exclude=build -czf $(BUILD)/rpm/SOURCES/heptare-plugins.tar.gz \
		slurm htcondor launcher policy process
	$(RPMBUILD) ../launcher/heptare-launcher.spec
	$(RPMBUILD) heptare-$(SCHEDULER).spec

# $(call pack_deb,NAME,MAKE'S TARGET,REVISION,SUMMARY,FURTHER FIELDS IN QUOTES)
define pack_deb
	rm -rf $(DEB_ROOT)/$1 $(DEB_ROOT)/$1_*.deb
	install -d -m 755 $(DEB_ROOT)/$1 $(DEB_ROOT)/$1/DEBIAN
	$(MAKE) PREFIX=/usr BUILD=$(BUILD)/for-deb DESTDIR=$(DEB_ROOT)/$1 $2
	printf '%s\n' 'Package: $1' 'Version: $(VERSION)-$3' 'Maintainer: $(MAINTAINER)' \
		"Architecture: $$(dpkg --print-architecture)" 'Section: admin' 'Priority: optional' \
		"Description: $4" $5 >$(DEB_ROOT)/$1/DEBIAN/control
	dpkg-deb --root-owner-group --build $(DEB_ROOT)/$1 $(DEB_ROOT)
endef

deb: LAUNCHER_SUMMARY := Starts jobs in isolation, for heptare's scheduler plugins
deb: FIELDS = 'Depends: heptare-launcher (= $(VERSION)-1)$(DEB_DEPENDS)' $(DEB_FIELDS)
deb:
	$(call pack_deb,heptare-launcher,install-launcher,1,$(LAUNCHER_SUMMARY))
	$(call pack_deb,heptare-$(SCHEDULER),install-plugin,$(DEB_REVISION),$(SUMMARY),$(FIELDS))
