apiVersion: v2
name: zedkube
description: Defer a node's reboot, shutdown or update until its VMs and its data are safe
type: application
version: 0.0.0 # make dist sets it
kubeVersion: ">=1.28.0-0"
home: https://github.com/zedkube/zedkube
keywords: [reboot, drain, kubevirt, longhorn]
