#!/bin/sh
# On removal, as opposed to an upgrade, dpkg passes "remove" and rpm passes 0.
case $1 in
remove | 0)
	if [ -d /run/systemd/system ]; then
		systemctl disable --now zedkube.service || true
	fi
	;;
esac
