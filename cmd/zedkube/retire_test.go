package main

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

func TestRetireEndsWhenTheAgentFindsALoss(t *testing.T) {
	n := newNode(t)
	n.startAgent()
	n.serveAPI(http.StatusOK, []string{nodeJSON("n1", ""), nodeJSON("n2", "")})
	block := func(b ds.Blocker) {
		n.set(func(s *ds.DrainStatus) { s.Phase, s.Blockers = ds.Blocked, []ds.Blocker{b} })
	}
	p := n.start("retire", "--yes")
	p.says("Checking")
	block(ds.Blocker{Kind: ds.KindVolume, Name: "moving", Reason: ds.ReasonReplicaStays, Needs: ds.NeedsTime})
	p.says("moving")
	block(ds.Blocker{Kind: ds.KindNode, Name: "audited", Reason: ds.ReasonHeld, Needs: ds.NeedsPerson})
	p.says("audited")
	block(ds.Blocker{Kind: ds.KindPersistentVolume, Name: "archive", Reason: ds.ReasonLocalData, Needs: ds.NeedsPerson, Remedy: "copy it"})
	_, errOut := p.ends(exitError)
	assert.Regexp(t, `(?s)n1: PersistentVolume archive.*LocalData.*copy it.*is blocked.*zedkube cancel`, errOut)
}

func TestRetireHasAServerLeaveEtcdBeforeItStops(t *testing.T) {
	n := newNode(t)
	n.startAgent()
	n.serveAPI(http.StatusOK, []string{serverJSON("n1"), serverJSON("n2")})
	p := n.start("retire", "--yes")
	p.says("Checking")
	n.enter(ds.Complete)
	out, _ := p.ends(exitOK)
	assert.Regexp(t, `(?s)Restart=no.*annotate node n1 .*remove=true.*kubectl wait node n1.*Stop Kubernetes on n1.*kubectl delete node n1`, out)
}
