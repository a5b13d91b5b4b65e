#!/bin/sh
# An upgrade restarts a running agent, which resumes from its record. A first
# install starts nothing: the agent reboots nodes, so that is the operator's step.
if [ -d /run/systemd/system ]; then
	systemctl daemon-reload || true
	systemctl try-restart zedkube.service || true
fi
