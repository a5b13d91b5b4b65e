package main

import (
	"fmt"
	"time"

	"github.com/zedkube/zedkube/pkg/drainstatus"
	"github.com/zedkube/zedkube/tests/lab"
)

const rebuildTime = 12 * time.Second

func play(t lab.T, out *screen) {
	out.say(plain, "Starting a Kubernetes control plane, with zedkube on n1, n2 and n3.")
	out.say(dim, "Kubelets, power, KubeVirt and Longhorn are models that report any harm.")
	l := lab.Start(t, lab.Site{
		Etcd: []string{"n1", "n2", "n3"},
		VMs: []lab.VM{{Name: "db", Node: "n3", MigrationTime: 3 * time.Second},
			{Name: "erp", Node: "n3", MigrationTime: 3 * time.Second}},
		Volumes: []lab.Volume{{Name: "db", RebuildTime: rebuildTime / 2},
			{Name: "records", AttachedTo: "n1", RebuildTime: rebuildTime, Copies: lab.Copies{"n1": lab.Rebuilding, "n2": lab.Failed, "n3": lab.Healthy}}},
		Apps:     []lab.App{{Name: "web", Node: "n3", Replicas: 3, MinAvailable: 2, StopTime: 500 * time.Millisecond}},
		BootTime: 2 * time.Second,
		OnEvent:  func(event string) { out.event(dim, "site", event) },
	})
	out.say(plain, "n1 and n2 are back from an outage. Only n3 has a good copy of the volume \"records\".")
	out.say(plain, "")

	n3, view := l.Node("n3"), &follower{out: out, phase: drainstatus.Idle}
	out.startClock()
	n3.OrderReboot()
	l.Await("n3 reboots and gives its turn back", func() bool {
		status := n3.Status()
		view.show(status)
		return n3.History().Boots > 0 && status.Phase == drainstatus.Idle
	})
	l.AwaitNoMarks()

	db := l.VM("db")
	erp := l.VM("erp")
	out.say(plain, "")
	out.say(good, fmt.Sprintf("Reboots: %d. VMs moved live: %d. VMs stopped: %d. Good copies of \"records\": %d. Harm: %d.",
		n3.History().Boots, db.Migrations+erp.Migrations, db.Stops+erp.Stops, l.Volume("records").GoodCopies, len(l.Harms())))
}
