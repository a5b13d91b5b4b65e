package main

import (
	"math/rand/v2"
	"time"

	"github.com/zedkube/zedkube/tests/lab"
)

// round asks every node to go down, injects faults meanwhile, and then lets the site settle.
type round struct {
	*site
	seed uint64
	// shutdown is set if the whole site shuts down. Otherwise its nodes reboot in turn.
	shutdown bool

	random  *rand.Rand
	steps   uint64
	orders  map[*lab.Node]*orders
	repairs []repair
}

func newRound(s *site, seed uint64) *round {
	r := &round{site: s, seed: seed, shutdown: seed%3 == 0, orders: map[*lab.Node]*orders{}}
	for _, n := range s.lab.Nodes() {
		r.orders[n] = &orders{actionsBefore: powerActions(n)}
	}
	return r
}

func (r *round) play() {
	r.log("=== round %d begins (site shutdown: %t)", r.seed, r.shutdown)
	harmsBefore := len(r.lab.Harms())
	for _, n := range r.lab.Nodes() {
		r.nextStep()
		n.SetAPIDelay(r.between(time.Second, 6*time.Second))
		r.order(n)
	}
	r.injectFaults()
	r.log("--- the faults have ended")
	if r.shutdown {
		r.awaitShutdown()
		r.powerOn()
	}
	r.awaitSettled()
	r.checkOrders()
	r.checkHarms(r.lab.Harms()[harmsBefore:])
	r.log("=== round %d has ended", r.seed)
}

// nextStep gives each step random numbers of its own. How many a step draws
// depends on the site's timing, and must not change the choices of later steps.
func (r *round) nextStep() {
	r.steps++
	r.random = rand.New(rand.NewPCG(r.seed, r.steps))
}

func (r *round) between(least, most time.Duration) time.Duration {
	return (least + time.Duration(r.random.Int64N(int64(most-least)))).Round(time.Millisecond)
}

// awaitShutdown waits until every node is off. A boot or a cancel may have ended
// a node's order, so one that stays idle is asked again.
func (r *round) awaitShutdown() {
	const idleTime = 2 * time.Second
	busyAt := map[*lab.Node]time.Time{}
	r.lab.Await(r.named("every node is off"), func() bool {
		allOff := true
		for _, n := range r.lab.Nodes() {
			if n.History().Off {
				continue
			}
			allOff = false
			status := n.Status()
			switch {
			case status.Phase == "" || len(status.Requests) > 0 || busyAt[n].IsZero():
				busyAt[n] = time.Now()
			case time.Since(busyAt[n]) > idleTime:
				r.order(n)
				busyAt[n] = time.Now()
			}
		}
		return allOff
	})
}

// powerOn starts the nodes in a random order, some time apart.
func (r *round) powerOn() {
	r.nextStep()
	nodes := r.lab.Nodes()
	for _, i := range r.random.Perm(len(nodes)) {
		r.lab.Wait(r.between(0, 2*time.Second))
		nodes[i].PowerOn()
	}
}
