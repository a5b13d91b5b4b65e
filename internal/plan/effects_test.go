package plan_test

import (
	"cmp"
	"slices"

	"github.com/zedkube/zedkube/internal/plan"
)

// apply does to the snapshot what the step would do to the cluster.
func (s *site) apply(action plan.Action) plan.Result {
	kv := &s.Cluster.KubeVirt
	switch a := action.(type) {
	case plan.MarkNode:
		n := &s.Cluster.Self
		if n.Version = s.nextVersion(); a.Unschedulable != nil {
			n.Unschedulable = *a.Unschedulable
		}
		patch(n.Marks, a.Marks)
		patch(n.Labels, a.Labels)
	case plan.SetTurn:
		s.Cluster.Turns.Version = s.nextVersion()
		if delete(s.Cluster.Turns.Turns, a.Node); a.Turn != nil {
			s.Cluster.Turns.Turns[a.Node] = *a.Turn
		}
	case plan.Migrate:
		kv.Migrations = append(kv.Migrations, plan.Migration{Ref: a.Ref, UID: a.Name, VM: a.VM, Phase: cmp.Or(s.startPhase, "Running"), By: self})
		if !s.slow {
			s.endMigration(a.VM, "Succeeded")
		}
	case plan.DeleteMigration:
		kv.Migrations = slices.DeleteFunc(kv.Migrations, func(m plan.Migration) bool { return m.Ref == a.Ref })
	case plan.SetRunStrategy:
		m := s.machine(a.Name)
		m.Version, m.RunStrategy, m.Mark = s.nextVersion(), a.RunStrategy, a.Mark
		if a.RunStrategy == plan.RunHalted {
			s.stopVM(a.Name)
		} else if a.RunStrategy == plan.RunAlways && s.vm(a.Name) == nil {
			kv.VMs = append(kv.VMs, plan.VM{Ref: a.Ref, UID: s.nextVersion(), HasMachine: true})
		}
	case plan.DeleteVM:
		s.stopVM(a.Name)
	case plan.CreateVM:
		kv.VMs = append(kv.VMs, plan.VM{Ref: a.Ref, UID: s.nextVersion()})
	case plan.RemovePod:
		s.removePod(a)
	case plan.ReadScale:
		return plan.Result{Workload: a.Workload}
	case plan.Scale:
		if a.To == 0 {
			s.dropPods(func(p plan.Pod) bool { return p.Owner == "owner-"+a.Name })
		}
	case plan.SetReplicas:
		v := s.volume(a.Name)
		v.Version, v.Mark, v.Wanted = s.nextVersion(), a.Mark, cmp.Or(a.Wanted, v.Wanted)
		v.OfflineRebuilding = cmp.Or(a.OfflineRebuilding, v.OfflineRebuilding)
	case plan.RemoveReplica:
		v := s.volume(a.Volume.Name)
		v.Replicas = slices.DeleteFunc(v.Replicas, func(r plan.Replica) bool { return r.Name == a.Replica })
	case plan.Run:
		return s.results[a.Command]
	}
	return plan.Result{}
}

func patch(m, changes map[string]string) {
	for key, value := range changes {
		if m[key] = value; value == "" {
			delete(m, key)
		}
	}
}

func (s *site) removePod(a plan.RemovePod) {
	for i := range s.Cluster.Drivers {
		if pod := &s.Cluster.Drivers[i].Pod; pod.UID == a.UID {
			*pod = plan.DriverPod{Name: "new", UID: s.nextVersion(), Revision: s.Cluster.Drivers[i].Revision}
		}
	}
	i := slices.IndexFunc(s.Cluster.Pods, func(p plan.Pod) bool { return p.UID == a.UID })
	switch {
	case i < 0:
	case s.Cluster.Pods[i].Role == plan.Launcher:
		for j := range s.Cluster.KubeVirt.VMs {
			vm := &s.Cluster.KubeVirt.VMs[j]
			vm.Evacuating = vm.Evacuating || vm.UID == s.Cluster.Pods[i].VM
		}
	case s.slow:
		s.Cluster.Pods[i].Terminating = true
	default:
		s.dropPods(func(p plan.Pod) bool { return p.UID == a.UID })
	}
}

// dropPods removes pods, and detaches their volumes.
func (s *site) dropPods(which func(plan.Pod) bool) {
	for _, pod := range s.Cluster.Pods {
		for _, claim := range pod.Claims {
			if which(pod) {
				detach(s.volume(claim.Name))
				s.volume(claim.Name).Users = nil
			}
		}
	}
	s.Cluster.Pods = slices.DeleteFunc(s.Cluster.Pods, which)
}

func (s *site) stopVM(name string) {
	s.dropPods(func(p plan.Pod) bool { return p.VM == "vmi-"+name })
	s.Cluster.KubeVirt.VMs = slices.DeleteFunc(s.Cluster.KubeVirt.VMs, func(vm plan.VM) bool { return vm.Name == name })
}

// endMigration ends the VM's running migration. One that succeeds takes it to n1.
func (s *site) endMigration(vm, phase string) {
	for i := range s.Cluster.KubeVirt.Migrations {
		if m := &s.Cluster.KubeVirt.Migrations[i]; m.VM == vm && m.Phase == "Running" {
			m.Phase = phase
		}
	}
	if phase == "Succeeded" {
		s.vm(vm).Node = "n1"
		s.dropPods(func(p plan.Pod) bool { return p.VM == "vmi-"+vm })
	}
}
