package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/zedkube/zedkube/tests/lab"
)

const requestAnnotation = "zedkube.io/request"

// orders is what one node has been asked in a round.
type orders struct {
	actionsBefore int // reboots and shutdowns in earlier rounds
	// count includes commands that failed, since the agent may have died after it accepted one.
	count      int
	acceptedAt time.Time // of the last order that must be carried out
	cancelAt   time.Time // of the last attempt to cancel
}

// order asks for the round's operation, from a random source.
func (r *round) order(n *lab.Node) {
	operation := "reboot"
	if r.shutdown {
		operation = "shutdown"
	}
	asked := r.orders[n]
	asked.count++
	began := time.Now()
	source := r.random.IntN(4)
	switch {
	case source == 0:
		r.log("an operator annotates %s with %s", n.Name, operation)
		n.Annotate(requestAnnotation, operation)
	case source == 1:
		result := r.runCommand(n, operation)
		if result.ExitCode != 0 {
			return
		}
	case r.shutdown:
		n.OrderShutdown()
	case source == 2:
		n.OrderReboot()
	default:
		n.OrderUpdate(fmt.Sprintf("%d.%d", r.seed, asked.count), true)
	}
	asked.acceptedAt = began
}

func (r *round) cancel(n *lab.Node) {
	r.runCommand(n, "cancel")
	r.orders[n].cancelAt = time.Now()
}

func (r *round) runCommand(n *lab.Node, command string) lab.Result {
	result := n.CLI(command, "--no-wait")
	r.log("an operator runs %s on %s: exit %d %s", command, n.Name, result.ExitCode, strings.TrimSpace(result.Stderr))
	return result
}

// powerActions counts the node's reboots and shutdowns.
func powerActions(n *lab.Node) int {
	count := 0
	for _, action := range n.History().Actions {
		if action == lab.Reboot || action == lab.Shutdown {
			count++
		}
	}
	return count
}
