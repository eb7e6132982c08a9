#!/bin/sh
# Makes a site of a freshly installed Debian that has files/ copied over it. It runs in a chroot.
set -eu

echo wn1 >/etc/hostname
printf '127.0.0.1 wn1 localhost\n' >/etc/hosts
echo "nameserver 127.0.0.1" >/etc/resolv.conf
ln -sf /opt/heptare/bin/heptare /usr/local/bin/heptare

# Accounts from LDAP have no range of subordinate IDs, and neither has grid001.
mkdir -p /srv/home /srv/repository
for account in grid001 grid002; do
    useradd --create-home --shell /bin/bash "$account"
    chmod 700 "/home/$account"
    mv "/home/$account" /srv/home/
done
sed -i '/^grid001:/d' /etc/subuid /etc/subgid

mkdir -p /var/spool/site-slurmd /var/spool/site-jobs
chown slurm: /etc/slurm/slurmdbd.conf
chmod 600 /etc/slurm/slurmdbd.conf
systemctl --quiet enable systemd-networkd
systemctl --quiet mask systemd-networkd-wait-online.service apt-daily.timer apt-daily-upgrade.timer \
    dpkg-db-backup.timer e2scrub_all.timer e2scrub_reap.service fstrim.timer logrotate.timer \
    man-db.timer netavark-dhcp-proxy.service netavark-dhcp-proxy.socket selinux-autorelabel-mark.service \
    user@0.service

# On EL9 the schedulers run unconfined, and a module of its own confines containers.
semodule --list-modules | grep -x 'condor\|container\|crio\|docker\|kubernetes\|podman\|rootlesskit' |
    xargs semodule --noreload --disable
# Debian's policy does not let its own services start. So those are permissive, and only the
# containers are held to the policy.
checkpolicy --mls --binary --cil --output /tmp/policy.cil /etc/selinux/default/policy/policy.*
sed -n 's/^(typeattributeset domain (\(.*\)))$/\1/p' /tmp/policy.cil | tr ' ' '\n' |
    sed 's/.*/(typepermissive &)/' >/etc/selinux/site_services.cil
rm /tmp/policy.cil
semodule --noreload --install /etc/selinux/site_containers.cil /etc/selinux/site_services.cil
sed -i 's/^SELINUX=.*/SELINUX=enforcing/' /etc/selinux/config

# The first boot replaces this menu by update-grub's.
mkdir -p /boot/grub
cp -r /usr/lib/grub/i386-pc /boot/grub/
grub-mkimage --format=i386-pc --prefix='(hd0,msdos1)/boot/grub' \
    --output=/boot/grub/i386-pc/core.img biosdisk part_msdos ext2
# shellcheck source=/dev/null
. /etc/default/grub
cat >/boot/grub/grub.cfg <<MENU
linux $(echo /boot/vmlinuz-*) root=LABEL=root $GRUB_CMDLINE_LINUX
initrd $(echo /boot/initrd.img-*)
boot
MENU

setfiles -F /etc/selinux/default/contexts/files/file_contexts /
