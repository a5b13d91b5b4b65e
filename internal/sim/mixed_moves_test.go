package sim

import (
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/agent"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/model/format"
)

// move is one thing that can happen in a tick, to a host that is drawn or to the site.
type move struct {
	name    string
	weight  int
	may     func(*mixedStorm, *Host) bool
	play    func(*mixedStorm, *Host)
	hinders bool // it keeps nodes from their operations for long
	loses   bool // something that is stored
	isQuiet bool // it is not logged
}

func never(*mixedStorm, *Host) bool { return false }

func mixedMoves() []move {
	type s = mixedStorm
	always := func(*s, *Host) bool { return true }
	isOn := func(_ *s, h *Host) bool { return h.powered }
	orders := func(kind model.Kind) func(*s, *Host) {
		return func(m *s, h *Host) { m.placeOrder(model.Request{Kind: kind}, m.oneOrAll(h)) }
	}
	ordersOne := func(kind model.Kind) func(*s, *Host) {
		return func(m *s, h *Host) { m.placeOrder(model.Request{Kind: kind}, []string{h.Name}) }
	}
	asks := func(kind model.Kind) func(*s, *Host) {
		return func(m *s, h *Host) { m.command(h, model.Request{Kind: kind}) }
	}
	toggles := func(c Controller) func(*s, *Host) {
		return func(m *s, _ *Host) { m.Paused[c] = !m.Paused[c] }
	}
	return []move{
		// What people and the controller do.
		{name: "order-reboot", weight: 4, may: (*s).apiIsUp, play: orders(model.KindReboot)},
		{name: "order-update", weight: 8, may: (*s).apiIsUp, play: (*s).orderAnUpdate},
		{name: "order-shutdown", weight: 2, hinders: true, may: (*s).apiIsUp, play: orders(model.KindShutdown)},
		{name: "order-maintenance", weight: 2, hinders: true, may: (*s).apiIsUp, play: ordersOne(model.KindMaintenance)},
		{name: "order-retirement", weight: 2, hinders: true, may: (*s).canBeSpared, play: ordersOne(model.KindRetirement)},
		{name: "delete-order", weight: 4, may: (*s).hasOrders, play: (*s).deleteOrder},
		{name: "suspend-order", weight: 2, may: (*s).hasOrders, play: (*s).suspendOrResume},
		{name: "reboot", weight: 2, may: isOn, play: asks(model.KindReboot)},
		{name: "annotate-reboot", weight: 1, may: (*s).apiIsUp, play: (*s).annotateReboot},
		{name: "controller-reboot", weight: 1, may: always, play: func(m *s, h *Host) { m.orderReboot(h) }},
		{name: "cancel", weight: 2, may: isOn, play: asks(model.KindCancel)},
		{name: "give-back", weight: 6, may: isOn, play: asks(model.KindGiveBack)},
		{name: "retry", weight: 4, may: isOn, play: (*s).retry},
		{name: "controller-update", weight: 2, may: always, play: func(m *s, h *Host) { m.setDeviceRelease(h, pick(m, m.releases), !m.oneIn(3)) }},
		{name: "reload", weight: 8, may: isOn, play: (*s).reload},
		{name: "power-on", weight: 10, may: func(_ *s, h *Host) bool { return !h.powered }, play: func(_ *s, h *Host) { h.PowerOn() }},

		// What goes wrong with the machines.
		{name: "deadline", weight: 3, hinders: true, may: always, play: (*s).runOnBattery},
		{name: "power-cut", weight: 2, hinders: true, may: always, play: (*s).cutSitePower},
		{name: "wrong-clock", weight: 6, may: always, play: (*s).setWrongClock},
		{name: "read-only-disk", weight: 3, hinders: true, may: always, play: (*s).makeDiskReadOnly},
		{name: "slow-guests", weight: 6, hinders: true, may: always, play: toggles(Termination)},
		{name: "slow-migrations", weight: 2, hinders: true, may: always, play: toggles(Migration)},
		{name: "strike", weight: 300, may: isOn, play: func(m *s, h *Host) { m.mayStrike(h) }, isQuiet: true},

		// What is lost or set back.
		{name: "lose-record", weight: 3, loses: true, may: (*s).mayLoseRecord, play: (*s).loseRecord},
		{name: "lose-record-at-boot", weight: 3, loses: true, may: always, play: func(m *s, h *Host) { m.wiped[h] = true }},
		{name: "set-record-back", weight: 6, loses: true, may: (*s).mayLoseRecord, play: (*s).backUpOrSetBack},
		{name: "lose-copy", weight: 3, loses: true, may: (*s).mayLoseCopy, play: (*s).loseCopy},
		{name: "delete-lease", weight: 2, loses: true, may: (*s).apiIsUp, play: func(m *s, _ *Host) { m.DeleteLease() }},
		{name: "delete-node", weight: 1, may: (*s).mayLoseCopy, play: (*s).registerAnew},
		{name: "restore-etcd", weight: 4, loses: true, may: (*s).mayLoseAllCopies, play: (*s).snapshotOrRestore},
		{name: "restore-order", weight: 3, loses: true, may: (*s).apiIsUp, play: (*s).restoreOrder},

		{name: "nothing", weight: 500, may: never},
	}
}

func (m *mixedStorm) apiIsUp(*Host) bool { return !m.server.api.Down }

func (m *mixedStorm) hasOrders(h *Host) bool { return m.apiIsUp(h) && len(m.Orders) > 0 }

func (m *mixedStorm) canBeSpared(h *Host) bool {
	return m.apiIsUp(h) && len(m.Hosts) > 3 && h == m.Hosts[len(m.Hosts)-1]
}

func (m *mixedStorm) allNodes() []string { return m.nodeNames(func(model.Node) bool { return true }) }

func (m *mixedStorm) oneOrAll(h *Host) []string {
	if m.oneIn(3) {
		return []string{h.Name}
	}
	return m.allNodes()
}

func paramsOf(r model.Release) model.Params {
	if r.SHA256 == "" {
		return model.Params{Version: r.Version}
	}
	return model.Params{Version: r.Version, Image: model.Image{URLs: []string{"https://images.test/" + r.SHA256}, SHA256: r.SHA256}}
}

func (m *mixedStorm) placeOrder(r model.Request, nodes []string) {
	order := m.NewOrder("o"+m.newID(), r, nodes...)
	m.logf("%s is a %s %v for %v", order.Name, r.Kind, r.Release(), nodes)
	m.orders = append(m.orders, m.newPlacedOrder(order))
	m.Orders = append(m.Orders, order)
}

func (m *mixedStorm) orderAnUpdate(h *Host) {
	m.placeOrder(model.Request{Kind: model.KindUpdate, Params: paramsOf(pick(m, m.releases))}, m.oneOrAll(h))
}

func (m *mixedStorm) deleteOrder(*Host) {
	i := m.random.IntN(len(m.Orders))
	m.logf("%s is deleted", m.Orders[i].Name)
	m.Orders = slices.Delete(m.Orders, i, i+1)
}

func (m *mixedStorm) suspendOrResume(*Host) {
	order := &m.Orders[m.random.IntN(len(m.Orders))]
	order.Suspend = !order.Suspend
	order.Generation++
	m.logf("%s has suspend=%t", order.Name, order.Suspend)
}

func (m *mixedStorm) command(h *Host, r model.Request) {
	r.ID = "command-" + m.newID()
	r.Source = model.CommandSource
	h.Submit(r)
}

func (m *mixedStorm) annotateReboot(h *Host) {
	node := m.Node(h.Name)
	node.Annotations = patched(node.Annotations, map[string]string{model.RequestAnnotation: "reboot", model.RequestIDAnnotation: "annotation-" + m.newID()})
}

func (m *mixedStorm) retry(h *Host) {
	m.logf("%s is told to retry", h.Name)
	m.noteRetry(h)
	m.command(h, model.Request{Kind: model.KindRetry})
}

func (m *mixedStorm) setDeviceRelease(h *Host, r model.Release, activate bool) {
	m.logf("the controller wants %v on %s, with activate=%t", r, h.Name, activate)
	device := &h.Inputs.Device
	device.OSVersion, device.Image, device.Activate = r.Version, paramsOf(r).Image, activate
}

func (m *mixedStorm) reload(h *Host) {
	config := m.Config
	config.StallTimeout = time.Duration(15+m.random.IntN(120)) * time.Second
	config.DrainTimeout = time.Duration(20+m.random.IntN(600)) * time.Second
	config.RebootCount = 1 + m.random.IntN(20)
	config.RebootPeriod = 2 * time.Minute
	if m.hooks.config != nil {
		m.hooks.config(&config)
	}
	next := agent.Reconfiguration{Config: config, Host: h.process}
	if m.oneIn(2) {
		next.Cluster = h.process
	}
	h.process.agent.Reconfigure(next)
	h.process.wake()
}

// runOnBattery asks for a shutdown by a deadline. Mostly the battery then runs out, and otherwise the storm goes on, with its cancels.
func (m *mixedStorm) runOnBattery(h *Host) {
	const battery = time.Minute
	shutdown := model.Request{Kind: model.KindUrgentShutdown, Params: model.Params{Deadline: battery}}
	if m.apiIsUp(h) && m.oneIn(2) {
		m.placeOrder(shutdown, m.allNodes())
		m.Commit()
	} else {
		for _, h := range m.Hosts {
			m.command(h, shutdown)
		}
	}
	if m.oneIn(4) {
		return
	}
	m.pass(tick)
	judge := m.expectPowerOff()
	m.pass(battery)
	judge()
	m.cutSitePower(h)
}

func (m *mixedStorm) cutSitePower(*Host) {
	for _, h := range m.Hosts {
		h.powerCycle(time.Duration(4+m.random.IntN(60)) * tick)
	}
}

func (m *mixedStorm) setWrongClock(h *Host) {
	const sinceTheEpoch = 56 * 365 * 24 * time.Hour
	skew := pick(m, []time.Duration{-sinceTheEpoch, -time.Hour, time.Hour, 0, 0})
	m.logf("the clock of %s is off by %s", h.Name, skew)
	h.SetClock(m.Now().Add(skew))
}

func (m *mixedStorm) makeDiskReadOnly(h *Host) {
	h.DiskError = "read-only file system"
	m.alarm(time.Duration(30+m.random.IntN(200))*time.Second, func() {
		m.logf("%s can write again", h.Name)
		h.DiskError = ""
	})
}

// loss is that of a host's record or of its copy. The agent promises to outlast either, so one waits until the other is made good.
type loss struct {
	ofRecord    bool
	at          time.Duration
	copyVersion string // that a restore has brought back
}

// lacksRecord reports whether the disk has yet to catch up with the copy after a loss.
func (m *mixedStorm) lacksRecord(h *Host) bool {
	stored := m.Copies[h.Name].Record
	if !m.losses[h].ofRecord || stored == nil {
		return false
	}
	record, err := format.Decode(h.record)
	return err != nil || record.Revision.Lineage != stored.Revision.Lineage || record.Revision.Copied < stored.Revision.Serial
}

// lacksCopy reports whether no copy has been written since the start, or since the last was lost.
func (m *mixedStorm) lacksCopy(h *Host) bool {
	stored := m.Copies[h.Name]
	return stored.Record == nil || stored.ResourceVersion == m.losses[h].copyVersion
}

func (m *mixedStorm) mayLoseRecord(h *Host) bool {
	const lastWriteLands = 2 * time.Second
	return h.powered && !m.lacksCopy(h) && m.clock.now > m.losses[h].at+lastWriteLands
}

func (m *mixedStorm) mayLoseCopy(h *Host) bool { return m.apiIsUp(h) && !m.lacksRecord(h) }

func (m *mixedStorm) mayLoseAllCopies(*Host) bool {
	return !slices.ContainsFunc(m.Hosts, func(h *Host) bool { return !m.mayLoseCopy(h) })
}

func (m *mixedStorm) startAfterLoss(h *Host) {
	m.losses[h] = loss{ofRecord: true, at: m.clock.now}
	if h.powered {
		h.StartAgent()
	}
}

func (m *mixedStorm) loseRecord(h *Host) {
	h.LoseRecord()
	m.startAfterLoss(h)
}

// wipeDisks loses the record while its host is down, as a version does that does not mount the state folder.
func (m *mixedStorm) wipeDisks() {
	for _, h := range m.Hosts {
		if m.wiped[h] && !h.powered && !m.lacksCopy(h) {
			m.logf("%s loses its record while it is down", h.Name)
			delete(m.wiped, h)
			m.loseRecord(h)
		}
	}
}

func (m *mixedStorm) backUpOrSetBack(h *Host) {
	if h.backup == nil {
		h.BackUpRecord()
		return
	}
	m.logf("the record of %s is set back", h.Name)
	h.SetRecordBack()
	m.startAfterLoss(h)
}

func (m *mixedStorm) loseCopy(h *Host) {
	h.LoseCopy()
	m.losses[h] = loss{}
}

// registerAnew deletes the Node, which takes the copy with it, and has the kubelet make another.
func (m *mixedStorm) registerAnew(h *Host) {
	node := m.Node(h.Name)
	node.UID = "uid-" + m.newID()
	node.Unschedulable, node.Tainted, node.Annotations = false, false, nil
	m.loseCopy(h)
	m.watch.excuseCordon(h)
}

// snapshotOrRestore sets back all that agents and people write about the drains: the orders, the Lease, the copies and the marks.
func (m *mixedStorm) snapshotOrRestore(*Host) {
	old := m.snapshot
	if old == nil {
		m.snapshot = m.clone()
		return
	}
	m.logf("etcd is restored")
	m.snapshot = nil
	m.Orders = old.Orders
	m.replaceLease(old.Lease)
	for _, was := range old.KubeVirt.VMs {
		if was.Mark != nil {
			*m.vm(was.Ref) = was
		}
	}
	for _, h := range m.Hosts {
		node, was := m.Node(h.Name), old.Node(h.Name)
		if node.Unschedulable != was.Unschedulable {
			m.watch.excuseCordon(h)
		}
		node.Unschedulable, node.Tainted, node.Annotations = was.Unschedulable, was.Tainted, was.Annotations
		m.editStorageNode(h.Name, func(n *model.StorageNode) {
			n.EvictionRequested, n.AllowScheduling = old.Longhorn.Nodes[h.Name].EvictionRequested, old.Longhorn.Nodes[h.Name].AllowScheduling
		})
		if stored := old.Copies[h.Name]; stored != m.Copies[h.Name] {
			m.Copies = with(m.Copies, h.Name, stored)
			m.losses[h] = loss{copyVersion: stored.ResourceVersion}
		}
	}
}

// restoreOrder makes an order again as a backup tool does, with a new UID and no status. It may have been deleted since its end.
func (m *mixedStorm) restoreOrder(*Host) {
	if len(m.orders) == 0 {
		return
	}
	placed := pick(m, m.orders)
	isIt := func(o model.Order) bool { return o.Name == placed.Name }
	if !placed.hasEnded && !slices.ContainsFunc(m.Orders, isIt) {
		return
	}
	m.logf("%s is made again", placed.Name)
	order := m.NewOrder(placed.Name, placed.Request, placed.Nodes...)
	placed.uids = append(placed.uids, order.UID)
	if placed.hasEnded {
		placed.spent = append(placed.spent, order.UID)
	}
	m.Orders = append(slices.DeleteFunc(m.Orders, isIt), order)
}
