# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
MANDIR ?= $(DATADIR)/man
DOCDIR ?= $(DATADIR)/doc/cmfilter
COMPLETION ?= $(DATADIR)/bash-completion/completions/cmfilter
# The kernel, container runtimes and DKMS look here, whatever the prefix.
MODULES_DIR ?= /lib/modules
CDI_DIR ?= /etc/cdi
DKMS_NAME ?= ib_cm_filter
DKMS_DIR ?= /usr/src/$(DKMS_NAME)-$(VERSION)

# $(call install_files,MODE,DIRECTORY,FILES)
install_files = install -D -m $(1) -t '$(DESTDIR)$(2)' $(3)

# $(call install_templates,DIRECTORY,FILES): each NAME.in as NAME, with @VARIABLES@ filled in
TEMPLATE_VARIABLES := VERSION PREFIX BINDIR LIBDIR INCLUDEDIR DKMS_NAME
install_templates = set -e; for template in $(2); do \
	target='$(DESTDIR)$(1)'/$$(basename $$template .in); \
	install -D -m 644 /dev/null "$$target"; \
	sed $(foreach name,$(TEMPLATE_VARIABLES),-e 's|@$(name)@|$($(name))|g') \
		$$template >"$$target"; \
	done

install_cdi = $(call install_files,644,$(CDI_DIR),$(PACKAGING)/cmfilter.yaml)

# A staged installation must leave the running system alone.
unless_staged = $(if $(DESTDIR),true,PATH="$$PATH:/usr/sbin:/sbin" $(1))
refresh_libraries = [ $$(id -u) != 0 ] || $(call unless_staged,ldconfig)

## install: install the module and userspace (PREFIX=/usr/local, DESTDIR=)
install: install-module install-tools

## install-module: install only the module, for the running kernel or KDIR=
install-module: module
	$(Q)kdir=$$($(find_kdir)) && \
	release=$$(sed -n 's/.*UTS_RELEASE "\(.*\)"/\1/p' "$$kdir/include/generated/utsrelease.h") && \
	module=$(BUILD)/module/$$release/drivers/infiniband/cm_filter/ib_cm_filter.ko && \
	$(call unless_staged,tools/rdma-stack check "$$release" "$$module") && \
	install -D -m 644 -t '$(DESTDIR)$(MODULES_DIR)'/"$$release/updates" "$$module" && \
	$(call unless_staged,depmod "$$release")
	$(Q)$(install_cdi)

# DKMS would leave a module of the same version from "make install" in use, and report success.
## install-dkms: instead, have DKMS build the module for each kernel, now and later
install-dkms: uninstall-dkms
	$(Q)$(call unless_staged,dkms --version) >/dev/null || { echo 'Install DKMS first.' >&2; exit 1; }
	$(Q)$(if $(DESTDIR),,$(MAKE) uninstall-module)
	$(Q)set -e; for file in Kbuild $$(find drivers include \
		\( -name Kbuild -o -name probe.sh -o -name '*.[ch]' \) -print); do \
		install -D -m 644 $$file '$(DESTDIR)$(DKMS_DIR)'/$$file; \
	done
	$(Q)$(call install_files,755,$(DKMS_DIR)/tools,tools/rdma-stack)
	$(Q)$(install_cdi)
	$(Q)$(call install_templates,$(DKMS_DIR),$(PACKAGING)/dkms.conf.in)
	$(Q)$(call install_files,644,$(DKMS_DIR),$(PACKAGING)/dkms-install.sh)
	$(Q)$(call unless_staged,sh $(PACKAGING)/dkms-install.sh $(DKMS_NAME)/$(VERSION))

installed-builds: $(BUILD)/bin/cmfilter $(LIBCMFILTER) $(addprefix $(BUILD)/lib/,$(PRELOAD_FILE))
installed-builds: $(if $(CAN_BUILD_MAN),man)

## install-tools: install only the library, the command, the examples and the manual pages
install-tools: installed-builds $(if $(CAN_BUILD_MAN),install-man)
	$(Q)$(call install_files,755,$(BINDIR),$(BUILD)/bin/cmfilter)
	$(Q)$(call install_files,644,$(LIBDIR),$(BUILD)/lib/$(LIB_FILE))
	$(Q)ln -sf $(LIB_FILE) '$(DESTDIR)$(LIBDIR)/$(LIB_SONAME)'
	$(Q)ln -sf $(LIB_SONAME) '$(DESTDIR)$(LIBDIR)/libcmfilter.so'
	$(Q)$(if $(PRELOAD_FILE),install -D -m 644 $(BUILD)/lib/$(PRELOAD_FILE) '$(DESTDIR)$(LIBDIR)/$(PRELOAD_FILE)')
	$(Q)$(call install_files,644,$(INCLUDEDIR),tools/lib/cmfilter.h)
	$(Q)$(call install_files,644,$(INCLUDEDIR)/rdma,include/uapi/rdma/ib_cm_filter.h)
	$(Q)$(call install_templates,$(LIBDIR)/pkgconfig,$(PACKAGING)/libcmfilter.pc.in)
	$(Q)install -D -m 644 $(PACKAGING)/completion.bash '$(DESTDIR)$(COMPLETION)'
	$(Q)$(call install_files,644,$(DOCDIR),Documentation/CHANGELOG.md)
	$(Q)$(call install_files,644,$(DOCDIR)/examples,$(wildcard tools/examples/*.[ch]))
	$(Q)$(call install_templates,$(DOCDIR)/examples/systemd,$(wildcard $(PACKAGING)/systemd/*.in))
	$(Q)$(refresh_libraries)
	$(if $(CAN_BUILD_MAN),,@echo 'Left out the manual pages, which need Sphinx and kernel-doc.' >&2)

install-man: man
	$(Q)set -e; for section in $(BUILD)/man/man?; do \
		install -D -m 644 -t '$(DESTDIR)$(MANDIR)'/$${section##*/} $$section/*; \
	done

## uninstall: remove all of that; or uninstall-module, uninstall-dkms, uninstall-tools
uninstall: uninstall-dkms uninstall-module uninstall-tools
	$(Q)rm -f '$(DESTDIR)$(CDI_DIR)/cmfilter.yaml'

uninstall-module:
	$(Q)set -e; for file in '$(DESTDIR)$(MODULES_DIR)'/*/updates/ib_cm_filter.ko; do \
		[ -e "$$file" ] || continue; \
		rm "$$file"; \
		$(call unless_staged,depmod "$$(basename "$${file%/updates/*}")"); \
	done

# Earlier versions go too. The Debian package has another DKMS_NAME, and so is not touched.
# Nor are sources that someone unpacked under that name: they have no dkms.conf.
uninstall-dkms:
	$(Q)set -e; for added in /var/lib/dkms/$(DKMS_NAME)/[0-9]*; do \
		[ -d "$$added" ] || continue; \
		$(call unless_staged,dkms remove "$(DKMS_NAME)/$${added##*/}" --all); \
	done
	$(Q)set -e; for copy in '$(DESTDIR)/usr/src/$(DKMS_NAME)'-[0-9]* '$(DESTDIR)$(DKMS_DIR)'; do \
		[ ! -e "$$copy/dkms.conf" ] || rm -r "$$copy"; \
	done

INSTALLED_LIBRARIES = $(LIB_SONAME) libcmfilter.so $(PRELOAD_FILE) pkgconfig/libcmfilter.pc
INSTALLED_EXAMPLES = $(notdir $(wildcard tools/examples/*.[ch])) \
	$(patsubst $(PACKAGING)/%.in,%,$(wildcard $(PACKAGING)/systemd/*.in))
remove_files = rm -f $(foreach file,$(2),'$(DESTDIR)$(1)/$(file)')

uninstall-tools:
	$(Q)rm -f '$(DESTDIR)$(BINDIR)/cmfilter' '$(DESTDIR)$(COMPLETION)'
	$(Q)rm -f '$(DESTDIR)$(DOCDIR)/CHANGELOG.md' '$(DESTDIR)$(LIBDIR)'/libcmfilter.so.[0-9]*.*.*
	$(Q)$(call remove_files,$(LIBDIR),$(INSTALLED_LIBRARIES))
	$(Q)$(call remove_files,$(INCLUDEDIR),cmfilter.h rdma/ib_cm_filter.h)
	$(Q)$(call remove_files,$(MANDIR),$(MAN_PAGES))
	$(Q)$(call remove_files,$(DOCDIR)/examples,$(INSTALLED_EXAMPLES))
	$(Q)rmdir '$(DESTDIR)$(DOCDIR)'/examples/systemd '$(DESTDIR)$(DOCDIR)'/examples \
		'$(DESTDIR)$(DOCDIR)' 2>/dev/null || true
	$(Q)$(refresh_libraries)

## deb: build Debian packages in build/deb
deb:
	$(call need_packages,build-essential debhelper dh-dkms fakeroot $(DOC_PACKAGES))
	$(Q)$(PACKAGING)/build-package deb $(VERSION) $(BUILD)/deb

## rpm: build RPM packages in build/rpm
rpm:
	$(call need_packages,rpm $(DOC_PACKAGES))
	$(Q)$(PACKAGING)/build-package rpm $(VERSION) $(BUILD)/rpm \
		$$({ $(find_man_tools); } >/dev/null && echo --with man)

# Before anything is compiled
$(call objects,$(sort $(C_SOURCES))): | $(BUILD)/obj/libraries.found
$(BUILD)/obj/libraries.found:
	$(Q)$(PACKAGING)/check-libraries $(CC) $(CPPFLAGS) $(CFLAGS)
	@mkdir -p $(@D) && touch $@

.PHONY: install install-module install-dkms install-tools install-man deb rpm
.PHONY: installed-builds uninstall uninstall-module uninstall-dkms uninstall-tools
