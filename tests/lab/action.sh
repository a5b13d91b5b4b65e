#!/bin/sh
# Stands in for one of a node's actions, named by $1. The lab reads the file
# "actions", and cuts the node's modelled power when a line says so.
cd "$(dirname "$0")" || exit 1
outcome() { cat "outcome.$1" 2>/dev/null || echo works; }

while [ "$(outcome "$1")" = hangs ]; do
	kill -0 "$PPID" 2>/dev/null || exit 1
	sleep 0.1
done
result=$(outcome "$1")
if [ "$1 $result" = "activate works" ]; then
	echo "$ZEDKUBE_OS_VERSION" >next_os_version
fi
if [ "$1 $result" = "rollback works" ]; then
	echo 1.0 >next_os_version
fi
if [ "$1" = stage ] && [ -n "$ZEDKUBE_IMAGE" ]; then
	cp "$ZEDKUBE_IMAGE" staged_image || exit 1
fi
echo "$1 $result" >>actions
if [ "$result" = fails ]; then
	echo "$1 was told to fail" >&2
	exit 1
fi
