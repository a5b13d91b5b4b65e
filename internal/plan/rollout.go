package plan

import (
	"cmp"
	"fmt"
	"slices"

	. "github.com/zedkube/zedkube/internal/model"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

func rolloutSource(ref Ref) string { return "rollout/" + ref.String() }

func (d *decider) driver(ref Ref) Driver {
	if i := slices.IndexFunc(d.Cluster.Drivers, func(dr Driver) bool { return dr.Ref == ref }); i >= 0 {
		return d.Cluster.Drivers[i]
	}
	return Driver{Ref: ref}
}

func (d *decider) skips(r Rollout) bool {
	value, labelled := d.self.Labels[r.SkipLabel]
	return labelled && value != "false"
}

// dueRollouts asks for a drain for each driver whose pod here is outdated.
func (d *decider) dueRollouts() (feed RequestList) {
	if !d.Cluster.SelfSynced {
		return RequestList{Pending: true}
	}
	for _, r := range d.Config.Rollouts {
		dr := d.driver(r.Ref)
		if dr.Problem != "" {
			d.warn(about(ds.KindDaemonSet, r.Ref), ds.ReasonBadInput, dr.Problem, "correct the DaemonSet, or the key rollouts")
		}
		if dr.Outdated() && !d.skips(r) && (r.Automatic || d.rec.RolloutAsked) {
			feed.Requests = append(feed.Requests, Request{Source: rolloutSource(r.Ref), ID: dr.Revision, Operation: ds.Rollout, Detail: "revision " + dr.Revision})
		}
	}
	d.rec.RolloutAsked = d.rec.RolloutAsked && len(feed.Requests) > 0
	return feed
}

func (d *decider) due(r Rollout) bool {
	return d.asked(func(request Request) bool { return request.Source == rolloutSource(r.Ref) })
}

// rolling lists the DaemonSets whose pods this operation restarts.
func (d *decider) rolling() (names []string) {
	for _, r := range d.Config.Rollouts {
		if d.due(r) || slices.Contains(d.rec.Op.Drivers, r.Ref) {
			names = append(names, r.String())
		}
	}
	return names
}

func (d *decider) onlyRollout() bool { return d.rec.Op.Kind == ds.Rollout }

func (d *decider) rolloutEvicts(pod Pod) bool {
	return slices.ContainsFunc(d.Config.Rollouts, func(r Rollout) bool { return d.due(r) && r.Evict != nil && r.Evict.Matches(pod.Labels) })
}

// rollingPeers returns the holders that restart the DaemonSet, and one on which it has halted.
func (d *decider) rollingPeers(r Rollout) (busy []string, halted string) {
	for _, peer := range d.Cluster.Peers {
		turn := d.Cluster.Lease.Turns[peer.Name]
		if turn.Held() && slices.Contains(turn.Rollouts, r.String()) {
			busy = append(busy, peer.Name)
		}
		if slices.Contains(turn.Halted, d.driver(r.Ref).Release()) {
			halted = peer.Name
		}
	}
	return busy, halted
}

// rolloutFull reports whether one of those rollouts can take no further node.
func (d *decider) rolloutFull(names []string) bool {
	return slices.ContainsFunc(d.Config.Rollouts, func(r Rollout) bool {
		if !slices.Contains(names, r.String()) {
			return false
		}
		busy, halted := d.rollingPeers(r)
		return halted != "" || r.MaxParallel > 0 && len(busy) >= r.MaxParallel
	})
}

func (d *decider) checkRolloutLimits() {
	for _, r := range d.Config.Rollouts {
		if !d.due(r) || !d.rolloutFull([]string{r.String()}) {
			continue
		}
		subject := about(ds.KindDaemonSet, r.Ref)
		if busy, halted := d.rollingPeers(r); halted != "" {
			d.wait(subject, ds.ReasonRolloutHalted, "its new pod does not become ready on "+halted, "correct the DaemonSet, or roll it back")
		} else {
			d.wait(subject, ds.ReasonRolloutLimit, "it is being restarted on "+d.nodeNames(busy), "wait, or raise its maxParallel")
		}
	}
}

// restartDrivers deletes the outdated pods of a drained node, and reports
// whether the operation can go on. The new pods are awaited on the way back.
func (d *decider) restartDrivers() bool {
	op, done := d.rec.Op, true
	for _, r := range d.Config.Rollouts {
		if !d.due(r) {
			continue
		}
		if !slices.Contains(op.Drivers, r.Ref) {
			op.Drivers = append(op.Drivers, r.Ref)
		}
		if !d.onlyRollout() { // which goes straight on to awaitDrivers
			d.deleteDriverPod(d.driver(r.Ref))
			done = false
		}
	}
	return done
}

func (d *decider) deleteDriverPod(dr Driver) {
	pod := Pod{Ref: Ref{Namespace: dr.Namespace, Name: dr.Pod.Name}, UID: dr.Pod.UID}
	d.do(step(RemovePod{Ref: pod.Ref, UID: pod.UID, Force: true}, podKey(pod), "driver"))
	d.work(about(ds.KindDaemonSet, dr.Ref), ds.ReasonDriverStarting, "deleting its outdated pod "+pod.Name)
}

// awaitDrivers keeps the node cordoned until each restarted driver is ready.
func (d *decider) awaitDrivers() {
	for _, r := range d.Config.Rollouts {
		dr, subject := d.driver(r.Ref), about(ds.KindDaemonSet, r.Ref)
		switch {
		case !slices.Contains(d.rec.Op.Drivers, r.Ref) || dr.Problem != "" || !dr.Wanted || dr.UpToDate():
		case dr.Outdated():
			// The DaemonSet may have been corrected long after the drain.
			if d.self.Unschedulable && !slices.ContainsFunc(d.Cluster.Pods, func(pod Pod) bool { return pod.Role == Launcher }) {
				d.deleteDriverPod(dr)
			}
		case dr.Pod.Failing != "" && dr.Pod.Revision == dr.Revision || d.lasted(clusterTimer+"driver/"+dr.Release(), r.ReadyTimeout):
			message := "the new pod of " + r.String() + " does not become ready: " + cmp.Or(dr.Pod.Failing, fmt.Sprintf("%s have passed", short(r.ReadyTimeout)))
			if d.first(clusterTimer + "halted/" + dr.Release()) {
				d.nodeEvent(true, "RolloutHalted", message)
			}
			d.want.halted = append(d.want.halted, dr.Release())
			d.block(subject, ds.ReasonRolloutHalted, message, "correct the DaemonSet or roll it back, and the rollout goes on")
		default:
			d.work(subject, ds.ReasonDriverStarting, "its new pod is starting")
		}
	}
}

// rolloutState is the value of the rollout's label on this node, or "" for none.
func (d *decider) rolloutState(r Rollout) string {
	dr, op := d.driver(r.Ref), d.rec.Op
	switch {
	case dr.Problem != "" || !dr.Wanted:
		return ""
	case slices.Contains(d.want.halted, dr.Release()):
		return "failed"
	case op != nil && slices.Contains(op.Drivers, r.Ref):
		return "restarting"
	case d.due(r) && op != nil && op.Stage == Draining:
		return "draining"
	case d.due(r):
		return "waiting"
	case dr.Outdated() && d.skips(r):
		return "skipped"
	case dr.Outdated():
		return "outdated"
	}
	return "current"
}
