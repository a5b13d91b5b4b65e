package plan_test

import (
	"cmp"
	"slices"

	"github.com/zedkube/zedkube/internal/model"
)

// apply does to the snapshot what the step would do to the cluster.
func (s *site) apply(action model.Action) model.Result {
	kv := &s.Cluster.KubeVirt
	switch a := action.(type) {
	case model.PatchNode:
		n := &s.Cluster.Self
		if n.ResourceVersion = s.nextVersion(); a.Unschedulable != nil {
			n.Unschedulable = *a.Unschedulable
		}
		patch(n.Annotations, a.Annotations)
		patch(n.Labels, a.Labels)
	case model.SetTurn:
		s.Cluster.Lease.ResourceVersion = s.nextVersion()
		if delete(s.Cluster.Lease.Turns, a.Node); a.Turn != nil {
			s.Cluster.Lease.Turns[a.Node] = *a.Turn
		}
	case model.Migrate:
		kv.Migrations = append(kv.Migrations, model.Migration{Ref: a.Ref, UID: a.Name, VMIName: a.VMIName, Phase: cmp.Or(s.startPhase, "Running"), DrainedNode: self})
		if !s.slow {
			s.endMigration(a.VMIName, "Succeeded")
		}
	case model.DeleteMigration:
		kv.Migrations = slices.DeleteFunc(kv.Migrations, func(m model.Migration) bool { return m.Ref == a.Ref })
	case model.SetRunStrategy:
		m := s.machine(a.Name)
		m.ResourceVersion, m.RunStrategy, m.Mark = s.nextVersion(), a.RunStrategy, a.Mark
		if a.RunStrategy == model.RunHalted {
			s.stopVM(a.Name)
		} else if a.RunStrategy == model.RunAlways && s.vm(a.Name) == nil {
			kv.VMIs = append(kv.VMIs, model.VMI{Ref: a.Ref, UID: s.nextVersion(), OwnedByVM: true})
		}
	case model.DeleteVMI:
		s.stopVM(a.Name)
	case model.CreateVMI:
		kv.VMIs = append(kv.VMIs, model.VMI{Ref: a.Ref, UID: s.nextVersion()})
	case model.RemovePod:
		s.removePod(a)
	case model.ReadScale:
		return model.Result{Workload: a.Workload}
	case model.Scale:
		if a.To == 0 {
			s.dropPods(func(p model.Pod) bool { return p.OwnerUID == "owner-"+a.Name })
		}
	case model.SetReplicas:
		v := s.volume(a.Name)
		v.ResourceVersion, v.Mark, v.NumberOfReplicas = s.nextVersion(), a.Mark, cmp.Or(a.NumberOfReplicas, v.NumberOfReplicas)
		v.OfflineRebuilding = cmp.Or(a.OfflineRebuilding, v.OfflineRebuilding)
	case model.RemoveReplica:
		v := s.volume(a.Volume.Name)
		v.Replicas = slices.DeleteFunc(v.Replicas, func(r model.Replica) bool { return r.Name == a.Replica })
	case model.Run:
		return s.results[a.Command]
	}
	return model.Result{}
}

func patch(m, changes map[string]string) {
	for key, value := range changes {
		if m[key] = value; value == "" {
			delete(m, key)
		}
	}
}

func (s *site) removePod(a model.RemovePod) {
	for i := range s.Cluster.Drivers {
		if pod := &s.Cluster.Drivers[i].Pod; pod.UID == a.UID {
			*pod = model.DriverPod{Name: "new", UID: s.nextVersion(), Revision: s.Cluster.Drivers[i].Revision}
		}
	}
	i := slices.IndexFunc(s.Cluster.Pods, func(p model.Pod) bool { return p.UID == a.UID })
	switch {
	case i < 0:
	case s.Cluster.Pods[i].Role == model.Launcher:
		for j := range s.Cluster.KubeVirt.VMIs {
			vm := &s.Cluster.KubeVirt.VMIs[j]
			vm.Evacuating = vm.Evacuating || vm.UID == s.Cluster.Pods[i].VMIUID
		}
	case s.slow:
		s.Cluster.Pods[i].Terminating = true
	default:
		s.dropPods(func(p model.Pod) bool { return p.UID == a.UID })
	}
}

// dropPods removes pods, and detaches their volumes.
func (s *site) dropPods(which func(model.Pod) bool) {
	for _, pod := range s.Cluster.Pods {
		for _, claim := range pod.Claims {
			if which(pod) {
				detach(s.volume(claim.Name))
				s.volume(claim.Name).Workloads = nil
			}
		}
	}
	s.Cluster.Pods = slices.DeleteFunc(s.Cluster.Pods, which)
}

func (s *site) stopVM(name string) {
	s.dropPods(func(p model.Pod) bool { return p.VMIUID == "vmi-"+name })
	s.Cluster.KubeVirt.VMIs = slices.DeleteFunc(s.Cluster.KubeVirt.VMIs, func(vm model.VMI) bool { return vm.Name == name })
}

// endMigration ends the VM's running migration. One that succeeds takes it to n1.
func (s *site) endMigration(vm, phase string) {
	for i := range s.Cluster.KubeVirt.Migrations {
		if m := &s.Cluster.KubeVirt.Migrations[i]; m.VMIName == vm && m.Phase == "Running" {
			m.Phase = phase
		}
	}
	if phase == "Succeeded" {
		s.vm(vm).Node = "n1"
		s.dropPods(func(p model.Pod) bool { return p.VMIUID == "vmi-"+vm })
	}
}
