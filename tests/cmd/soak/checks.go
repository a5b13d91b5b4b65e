package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	longhorn "github.com/longhorn/longhorn-manager/k8s/pkg/apis/longhorn/v1beta2"

	"github.com/zedkube/zedkube/pkg/drainstatus"
	"github.com/zedkube/zedkube/tests/lab"
)

// named puts the round's seed before a finding.
func (r *round) named(finding string) string { return fmt.Sprintf("round %d: %s", r.seed, finding) }

// awaitSettled ends the run unless the site comes to rest, with nothing left over.
func (r *round) awaitSettled() {
	const restTime = time.Second
	deadline := time.Now().Add(patience)
	for restingSince := time.Now(); time.Since(restingSince) < restTime; {
		r.lab.Wait(200 * time.Millisecond)
		if r.shutdown { // an order that arrived late takes its node down again
			for _, n := range r.lab.Nodes() {
				n.PowerOn()
			}
		}
		r.startKilledVMs()
		left := slices.Concat(r.busyNodes(), r.stoppedWorkloads(), r.changedVolumes(), r.lab.Marks())
		if len(left) == 0 {
			continue
		}
		if time.Now().After(deadline) {
			r.t.Fatalf("%s\n%s%s", r.named("the site has not settled"), strings.Join(left, "\n"), r.lab.DescribeAgents())
		}
		restingSince = time.Now()
	}
}

// startKilledVMs does what a user must do after a power cut, since KubeVirt does not restart every kind of VM.
func (r *round) startKilledVMs() {
	for _, vm := range r.vms {
		_, killed := r.killedVMs.LoadAndDelete(vm.Name)
		if killed {
			r.lab.StartVM(vm.Name)
		}
	}
}

func (r *round) busyNodes() (findings []string) {
	for _, n := range r.lab.Nodes() {
		status := n.Status()
		if status.Phase != drainstatus.Idle || len(status.Requests) > 0 {
			findings = append(findings, fmt.Sprintf("%s is in phase %q with %d requests", n.Name, status.Phase, len(status.Requests)))
		}
		if n.Object().Annotations[requestAnnotation] != "" {
			findings = append(findings, n.Name+" has not taken up its annotation")
		}
	}
	return findings
}

func (r *round) stoppedWorkloads() (findings []string) {
	for _, vm := range r.vms {
		if r.lab.VM(vm.Name).Node == "" {
			findings = append(findings, "the VM "+vm.Name+" does not run")
		}
	}
	for _, app := range r.apps {
		if len(r.lab.ReadyPods(app.Name, "")) < max(app.Replicas, 1) {
			findings = append(findings, "the application "+app.Name+" lacks a pod")
		}
	}
	for _, name := range r.lab.MissingSystemPods() {
		findings = append(findings, "the component "+name+" lacks a pod")
	}
	return findings
}

// changedVolumes finds the volumes of one copy whose temporary second copy has not been undone.
func (r *round) changedVolumes() (findings []string) {
	for _, v := range r.volumes {
		now := r.lab.Volume(v.Name)
		restored := now.Replicas == 1 && len(now.Copies) == 1 && now.OfflineRebuilding == longhorn.VolumeOfflineRebuildingIgnored
		if len(v.Copies) == 1 && !restored {
			findings = append(findings, fmt.Sprintf("the volume %s is not as it was: %+v", v.Name, now))
		}
	}
	return findings
}

// checkOrders wants at most one action for each order, and a power-off after the last one that was not cancelled.
func (r *round) checkOrders() {
	for _, n := range r.lab.Nodes() {
		asked := r.orders[n]
		actions := powerActions(n) - asked.actionsBefore
		if actions > asked.count {
			r.t.Errorf("%s", r.named(fmt.Sprintf("%s has acted %d times on %d orders", n.Name, actions, asked.count)))
		}
		if asked.acceptedAt.After(asked.cancelAt) && asked.acceptedAt.After(n.History().OffAt) {
			r.t.Errorf("%s", r.named(fmt.Sprintf("%s has lost its order of %s", n.Name, asked.acceptedAt.Format(time.TimeOnly))))
		}
	}
}

// checkHarms judges the harms that the site allows. Any other has ended the run already.
func (r *round) checkHarms(harms []lab.Harm) {
	for _, harm := range harms {
		switch {
		case r.shutdown:
		case (harm == lab.TwoNodesDown || harm == lab.RebuildSkipped) && r.maxUnavailable > 1:
		case harm == lab.VolumeOffline && r.lastCopies:
		default:
			r.t.Errorf("%s", r.named("HARM: "+string(harm)))
		}
	}
}
