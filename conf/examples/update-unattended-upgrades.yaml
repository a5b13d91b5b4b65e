# unattended-upgrades. Only read: this follows its manual, and has not been run.
#
# It installs packages in place, so there is no version to order, no trial and no
# rollback. zedkube does the reboots that it asks for. Keep
# Unattended-Upgrade::Automatic-Reboot off, and set NEEDRESTART_MODE=l, or
# needrestart may restart k3s, RKE2 or containerd under running VMs.
sentinelFile: /run/reboot-required
