package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/zedkube/zedkube/tests/lab"
)

// An agent that sees its own Node turn NotReady after the action must neither back out nor act again.
func TestARollWithGracefulNodeShutdown(t *testing.T) {
	l := start(t, lab.Site{Bare: true, Nodes: []string{"n1", "n2"}, ShutdownGrace: 2 * time.Second})
	for _, n := range l.Nodes() {
		n.OrderReboot()
	}
	for _, n := range l.Nodes() {
		n.AwaitBack(1)
	}
	l.AwaitNoMarks()
	for _, n := range l.Nodes() {
		assert.Equal(t, []lab.Action{lab.Reboot}, n.History().Actions)
		assert.Equal(t, 1, n.History().Cordons)
	}
}
