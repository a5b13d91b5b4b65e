package lab

import (
	"math"
	"slices"
	"time"
)

// Never is the API delay of a node whose Kubernetes does not start.
const Never time.Duration = math.MaxInt64

// SetAPIDelay sets how long after a boot the node's Kubernetes starts. Until
// then the node has no API, its etcd member does not vote, and its kubelet does
// not report. A Kubernetes that has started already keeps running.
func (n *Node) SetAPIDelay(delay time.Duration) {
	defer n.lab.lockAndWake()()
	n.apiDelay = delay
}

// HasQuorum reports whether a majority of Site.Etcd runs. Without members it always does.
func (l *Lab) HasQuorum() bool { return !l.quorumLost.Load() }

// stepServer starts the Kubernetes of this boot when its time has come.
func (n *Node) stepServer() {
	if n.history.Off || n.serverRuns || n.apiDelay == Never {
		return
	}
	if n.lab.due(n.bootAt.Add(n.apiDelay)) {
		n.serverRuns = true
		n.lab.updateQuorum()
	}
}

// updateQuorum follows a change in the nodes whose Kubernetes runs. As with k3s,
// each node talks to its own server, which answers only while etcd has a majority.
func (l *Lab) updateQuorum() {
	quorum := l.majorityRuns()
	for _, n := range l.nodes {
		n.API.endpoint.setListening(quorum && n.serverRuns)
	}
	if quorum == l.HasQuorum() {
		return
	}
	l.quorumLost.Store(!quorum)
	if !quorum {
		l.logEvent("etcd has no majority, and the API is gone")
		l.stopControllers()
		return
	}
	l.logEvent("etcd has a majority again")
	l.startControllers()
	for _, n := range l.nodes {
		l.kubelets.enqueueNode(n.Name)
	}
	l.wakeModels()
}

func (l *Lab) majorityRuns() bool {
	if len(l.site.Etcd) == 0 {
		return true
	}
	running := 0
	for _, n := range l.nodes {
		if n.serverRuns && slices.Contains(l.site.Etcd, n.Name) {
			running++
		}
	}
	return running > len(l.site.Etcd)/2
}
