package sim

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/update"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// The mixed storm has people order everything that they can, while the site loses its power, its records and its clocks.
// mixed_moves_test.go has what happens, and mixed_judge_test.go what must not.

var (
	mixedFrom    = flag.Uint64("mixed.from", 0, "the first seed of the mixed storm")
	mixedSeeds   = flag.Int("mixed.seeds", 24, "how many seeds of the mixed storm to play")
	mixedWithout = flag.String("mixed.without", "", "the moves to leave out, by name and with commas")
)

const (
	mixedTicks = 500
	// enoughFindings stop the time, since those that follow are mostly consequences.
	enoughFindings = 10
	// calmRounds is how many times a person sees to the site after the storm, a minute apart.
	calmRounds = 40
)

// mixedStorm is one run.
type mixedStorm struct {
	*site
	// releases are those that may be ordered. The first may be bad, and the last never is.
	releases []model.Release
	hasBad   bool

	orders   []*placedOrder
	snapshot *Objects       // of etcd, for the next restore
	losses   map[*Host]loss // the last of each host
	wiped    map[*Host]bool // its state folder will not outlast its next boot
	watch    mixedJudge
}

func newMixedStorm(t tester, seed uint64, sabotage hooks) *mixedStorm {
	nodes := []int{3, 3, 4, 2, 5, 4}[seed%6]
	s := randomSetup(seed, max(3, nodes))
	if nodes == 2 {
		s.nodes, s.etcd, s.kvdb, s.limit = 2, 1+int(seed/6%2), nil, 1
	}
	s.hostHooks = true
	s.commands = map[model.HostCommand]bool{model.RunDeactivate: seed%5 != 0, model.RunMarkGood: seed%7 < 4}
	s.hooks = sabotage
	m := &mixedStorm{site: newSite(t, s), losses: map[*Host]loss{}, wiped: map[*Host]bool{}, watch: newMixedJudge()}
	updater := m.drawUpdater()
	for _, h := range m.Hosts {
		h.Updater = updater
	}
	m.hooks.decided = m.judgeDecision
	m.logf("has %+v and %+v", s, updater)
	return m
}

func (m *mixedStorm) drawUpdater() Updater {
	u := Updater{ActivatesOnStage: m.oneIn(2), DiscardsOnBoot: m.oneIn(2), FallsBack: m.oneIn(2), NamesSlots: m.oneIn(2)}
	if u.NamesSlots && m.oneIn(2) {
		u.VersionText = "1"
	}
	m.releases = []model.Release{{Version: "2"}, {Version: "3"}}
	if fault := pick(m, []*string{&u.Unhealthy, &u.Unhealthy, &u.NoKubelet, &u.Unbootable, nil, nil}); fault != nil {
		*fault = "2"
		m.hasBad = true
	}
	// Without names, only a boot that does as the agent has said lets the agent know which image of a version runs.
	if (u.NamesSlots || !u.FallsBack && !u.ActivatesOnStage && u.Unbootable == "") && !m.oneIn(3) {
		u.BadImage = "first"
		m.releases = []model.Release{{Version: "2", SHA256: u.BadImage}, {Version: "2", SHA256: "corrected"}, {Version: "3", SHA256: "next"}}
	}
	return u
}

func (m *mixedStorm) isBad(r model.Release) bool { return m.hasBad && r == m.releases[0] }

func (m *mixedStorm) oneIn(n int) bool { return m.random.IntN(n) == 0 }

func pick[T any](m *mixedStorm, from []T) T { return from[m.random.IntN(len(from))] }

func (m *mixedStorm) logf(format string, args ...any) {
	if m.Logf != nil {
		m.Logf("%12s ** %s", m.clock.now, fmt.Sprintf(format, args...))
	}
}

// play returns all that has gone wrong.
func (m *mixedStorm) play(moves []move) []finding {
	defer m.Close()
	all, losses := m.deal(moves)
	for range mixedTicks {
		m.try(pick(m, all), pick(m, m.Hosts))
		if h := pick(m, m.Hosts); len(losses) > 0 && isAtRisk(h) && m.oneIn(8) {
			m.try(pick(m, losses), h)
		}
		m.pass(tick)
	}
	m.calmDown()
	m.judgeEnd()
	return m.watch.findings
}

// deal returns the moves, each as often as its weight says. A storm does without
// about half of those that hinder, or few would ever see an update through.
func (m *mixedStorm) deal(moves []move) (all, losses []move) {
	for _, mv := range moves {
		if mv.hinders && m.oneIn(2) {
			mv.may = never
		}
		copies := slices.Repeat([]move{mv}, mv.weight)
		all = append(all, copies...)
		if mv.loses {
			losses = append(losses, copies...)
		}
	}
	return all, losses
}

// isAtRisk reports whether the host is about to go down, or has just come up. Losses are aimed at those short moments.
func isAtRisk(h *Host) bool {
	return !h.powered || slices.Contains([]ds.Phase{ds.Confirming, ds.Complete, ds.OnTrial, ds.RollingBack}, h.Seen.Status.Phase)
}

func (m *mixedStorm) try(mv move, h *Host) {
	if !mv.may(m, h) {
		return
	}
	if !mv.isQuiet {
		m.logf("%s, %s", mv.name, h.Name)
	}
	mv.play(m, h)
	m.Commit()
}

// pass lets time go by under the eyes of the judge.
func (m *mixedStorm) pass(period time.Duration) {
	for range period / tick {
		if len(m.watch.findings) >= enoughFindings {
			return
		}
		m.Run(tick)
		m.wipeDisks()
		m.sendHeartbeats()
		m.evictReplicas()
		m.judgeSite()
	}
}

// sendHeartbeats does what virt-handler does. A node that a power cut has left cordoned waits for one.
func (m *mixedStorm) sendHeartbeats() {
	for _, h := range m.Hosts {
		if node := m.Node(h.Name); h.reported && m.apiIsUp(h) && m.Now().Sub(node.VirtHeartbeat) >= time.Minute {
			node.VirtHeartbeat = m.Now()
			m.Commit()
		}
	}
}

// evictReplicas is Longhorn's part in a retirement: now and then it drops a replica that has a healthy twin.
func (m *mixedStorm) evictReplicas() {
	for _, h := range m.Hosts {
		if !m.Longhorn.Nodes[h.Name].EvictionRequested || !m.apiIsUp(h) {
			continue
		}
		isHere := func(r model.Replica) bool { return r.Node == h.Name }
		isTwin := func(r model.Replica) bool { return !isHere(r) && m.serves(r) }
		for i := range m.Longhorn.Volumes {
			v := &m.Longhorn.Volumes[i]
			isSettled := v.Mark == nil && !slices.ContainsFunc(v.Replicas, isBeingRebuilt)
			if isSettled && v.HasReplicaOn(h.Name) && slices.ContainsFunc(v.Replicas, isTwin) && m.oneIn(10) {
				v.Replicas = slices.DeleteFunc(slices.Clone(v.Replicas), isHere)
				v.NumberOfReplicas = max(2, len(v.Replicas))
				m.replicas[v.Name] = v.NumberOfReplicas
				m.Commit()
			}
		}
	}
}

// calmDown ends the faults, and has a person see to the site until nothing is left to do.
func (m *mixedStorm) calmDown() {
	m.logf("the storm is over")
	m.faultRate = 0
	clear(m.Paused)
	clear(m.wiped)
	m.Commit()
	m.pass(30 * time.Second)
	for round := 0; round < calmRounds && (round == 0 || len(m.leftOver()) > 0); round++ {
		m.tidyOrders(round)
		for _, h := range m.Hosts {
			m.seeTo(h, round)
		}
		m.releaseDriver(fmt.Sprint("v", 3+round/10)) // a rollout that was cancelled waits for a new revision
		m.pass(time.Minute)
	}
}

// tidyOrders deletes those that would never end. A maintenance, a retirement, or an update that has not succeeded on a server gets some minutes first.
func (m *mixedStorm) tidyOrders(round int) {
	m.Orders = slices.DeleteFunc(slices.Clone(m.Orders), func(o model.Order) bool {
		hasLostItsServer := slices.ContainsFunc(o.Status.Entries, func(e model.OrderEntry) bool { return e.Reason == ds.ReasonServersFirst && e.NeedsPerson })
		return m.isBad(o.Request.Release()) || isOpen(o) && (o.Request.Kind.Traits().KeepsOut || hasLostItsServer) && round > 2
	})
	for i := range m.Orders {
		m.Orders[i].Suspend = false
	}
}

// seeTo does what the host's status tells a person to do.
func (m *mixedStorm) seeTo(h *Host, round int) {
	h.SetClock(m.Now())
	h.PowerOn()
	if m.isBeyondHelp(h) {
		m.logf("%s is rolled back by hand", h.Name)
		h.BootsOther = true
		h.powerCycle(m.timing.Boot)
		return
	}
	good := m.releases[len(m.releases)-1]
	if device := h.Inputs.Device; m.isBad(model.Release{Version: device.OSVersion, SHA256: device.Image.SHA256}) {
		m.setDeviceRelease(h, good, true)
	}
	if device := &h.Inputs.Device; device.OSVersion != "" && !device.Activate && m.isAwaitedServer(h) {
		m.logf("the controller activates %s on %s", device.OSVersion, h.Name)
		device.Activate = true
	}
	h.Submit(model.Request{Kind: model.KindGiveBack})
	switch u := h.process.last.Record.Update; {
	case update.IsStranded(u) && round > 2: // its cordon may keep Longhorn from copying a volume that only it has
		m.command(h, model.Request{Kind: model.KindCancel})
	case update.Stranding(u).IsClosed() && u.Trial.LacksReboot:
		m.command(h, model.Request{Kind: model.KindReboot})
	case update.Stranding(u).IsClosed():
		m.command(h, model.Request{Kind: model.KindUpdate, Params: paramsOf(good)})
	case len(h.Seen.Status.Halts) > 0 && slices.ContainsFunc(m.Hosts, isHalted):
		m.retry(h)
	}
}

// isBeyondHelp reports whether the host has lost its record under a version that takes the API, and so the copy, away.
func (m *mixedStorm) isBeyondHelp(h *Host) bool {
	return m.lacksRecord(h) && h.isFaulty(h.running(), h.NoKubelet) && m.clock.now > h.bootedAt+time.Minute && !m.apiIsUp(h)
}

func (m *mixedStorm) isAwaitedServer(h *Host) bool {
	return slices.ContainsFunc(m.Hosts, func(worker *Host) bool {
		return slices.ContainsFunc(worker.Seen.Status.Blockers, func(b ds.Blocker) bool { return b.Reason == ds.ReasonServersFirst && b.Name == h.Name })
	})
}

func isHalted(h *Host) bool {
	return slices.ContainsFunc(slices.Concat(h.Seen.Status.Blockers, h.Seen.Status.Warnings), func(b ds.Blocker) bool { return b.Reason == ds.ReasonHalted })
}

func isOpen(o model.Order) bool { return !o.Status.State.Ended() }

func TestAMixedStormDoesNoHarm(t *testing.T) {
	moves := mixedMoves()
	for _, name := range strings.FieldsFunc(*mixedWithout, func(r rune) bool { return r == ',' }) {
		i := slices.IndexFunc(moves, func(mv move) bool { return mv.name == name })
		require.NotEqual(t, -1, i, "there is no move %q", name)
		moves[i].may = never
	}
	for n := range seeds(*mixedSeeds) {
		seed := *mixedFrom + n
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			findings := newMixedStorm(t, seed, hooks{}).play(moves)
			for _, f := range findings[:min(len(findings), enoughFindings)] {
				t.Errorf("%s: %s", f.rule, f.text)
			}
		})
	}
}

// The mixed storm would prove nothing if its judges could not fail.
func TestAMixedStormFailsWithoutARule(t *testing.T) {
	editOrders := func(edit func(*model.Order, *model.Cluster)) hooks {
		return hooks{read: func(_ *watcher, c *model.Cluster) {
			c.Orders = slices.Clone(c.Orders)
			for i := range c.Orders {
				edit(&c.Orders[i], c)
			}
		}}
	}
	without := func(command model.HostCommand) hooks {
		return hooks{config: func(c *model.Config) { c.Commands = with(c.Commands, command, false) }}
	}
	for broken, c := range map[promise]struct {
		sabotage hooks
		moves    []move
	}{
		actsOnce:        {editOrders(func(o *model.Order, _ *model.Cluster) { o.Name = o.UID }), only("order-reboot", "restore-order")},
		staysOn:         {editOrders(makeNew), only("order-shutdown", "power-on")},
		haltsFailures:   {hooks{read: hidePeersHalts}, only("order-update")},
		meetsDeadline:   {without(model.RunShutdown), only("deadline")},
		tellsTheTruth:   {hooks{write: claimSuccess}, only("order-reboot")},
		endsOnGood:      {without(model.RunAfterBoot), only("order-update")},
		startsVMs:       {hooks{write: keepVMsHalted}, only("deadline")},
		leavesNothing:   {hooks{write: keepCordons}, only("reboot")},
		keepsRetirement: {hooks{write: liftCordonWithItsMark}, only("order-retirement")},
	} {
		t.Run(string(broken), func(t *testing.T) {
			t.Parallel()
			for seed := range uint64(100) {
				findings := newMixedStorm(t, seed, c.sabotage).play(c.moves)
				if i := slices.IndexFunc(findings, func(f finding) bool { return f.rule == broken }); i >= 0 {
					t.Logf("seed %d: %s", seed, findings[i].text)
					return
				}
			}
			t.Error("no storm notices that it is broken")
		})
	}
}

// only returns the moves of those names, which then come to pass in every storm.
func only(names ...string) (moves []move) {
	for _, mv := range mixedMoves() {
		if slices.Contains(names, mv.name) || mv.name == "nothing" {
			mv.hinders = false
			moves = append(moves, mv)
		}
	}
	return moves
}

func hidePeersHalts(v *watcher, c *model.Cluster) {
	c.Lease.Halts = slices.DeleteFunc(slices.Clone(c.Lease.Halts), func(h model.Hold) bool { return h.Node != v.node })
}

func claimSuccess(_ *World, step *model.Step) {
	set, _ := step.Action.(model.SetOrderStatus)
	if i := slices.IndexFunc(set.Status.Entries, func(e model.OrderEntry) bool { return e.State == model.OrderWaiting }); i >= 0 {
		set.Status.Entries = slices.Clone(set.Status.Entries)
		set.Status.Entries[i].State = model.OrderSucceeded
		step.Action = set
	}
}

func keepVMsHalted(_ *World, step *model.Step) {
	if set, ok := step.Action.(model.SetRunStrategy); ok {
		set.RunStrategy = model.RunHalted
		step.Action = set
	}
}

func keepCordons(_ *World, step *model.Step) {
	if patch, ok := step.Action.(model.PatchNode); ok && patch.Unschedulable != nil {
		patch.Unschedulable = new(true)
		step.Action = patch
	}
}

func liftCordonWithItsMark(_ *World, step *model.Step) {
	patch, _ := step.Action.(model.PatchNode)
	if mark, changes := patch.Annotations[model.CordonAnnotation]; changes && mark == "" {
		patch.Unschedulable = new(false)
		step.Action = patch
	}
}

// makeNew also keeps the peers from telling that they know the order.
func makeNew(o *model.Order, c *model.Cluster) {
	o.Created = c.ServerTime.Add(time.Second)
	o.Request.Detail = c.Self.Name
}
