package plan

import (
	"fmt"
	"slices"

	. "github.com/zedkube/zedkube/internal/model"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// user is a workload that is scaled to zero while its volume is offline.
// Evicting its pods would not do: their successors would attach the volume again from another node.
type user struct {
	volume Ref
	target Workload // its name is empty until it has been read
}

// surveyUsers finds out, before anything is disturbed, whether the pods that use offline volumes can be stopped.
func (d *decider) surveyUsers(offline []Volume, keptClaims map[Ref]bool) (users []user) {
	for _, v := range offline {
		refuse := func(why string) {
			d.block(about(ds.KindVolume, v.Ref), ds.ReasonVolumeAttached, "it must go offline, but "+why,
				fmt.Sprintf("stop that workload yourself, or annotate the volume %s=copy", LastCopyAnnotation))
		}
		scaled := scalable(v)
		if keptClaims[v.Claim] {
			refuse("a pod that stays on this node uses it")
			continue
		}
		for _, w := range v.Workloads {
			switch {
			case slices.Contains(scaled, w):
				target, obstacle := d.readScale(w)
				if obstacle != "" {
					refuse(obstacle)
					continue
				}
				d.foresee(Stop, ds.KindPod, w.Ref, "the pods of this "+w.Kind+" use the volume "+v.Name)
				users = append(users, user{v.Ref, target})
			case w.Kind != string(ds.KindVM) && !v.Detached && !slices.Contains(v.AttachedTo, d.self.Name):
				refuse(fmt.Sprintf("a pod on %s uses it that cannot be scaled down", d.nodeNames(v.AttachedTo)))
			}
		}
	}
	return users
}

func (d *decider) readScale(owner Workload) (target Workload, obstacle string) {
	s := step(ReadScale{Workload: owner}, owner.Kind+" "+owner.String(), d.rec.Op.ID)
	a := d.once(s, lastRetry)
	switch target = a.Workload; {
	case a.Failed():
		return target, fmt.Sprintf("its user %s cannot be scaled: %s", owner, a.Err)
	case target.Kind == "StatefulSet" && target.Replicas > 1:
		if !a.Running && d.passed(a.Ended+lastRetry) { // no watch tells when that changes
			d.out.Steps = append(d.out.Steps, s)
		}
		return target, fmt.Sprintf("its user is one of %d pods of %s, and cannot be stopped alone", target.Replicas, target)
	}
	return target, ""
}

func (d *decider) scaleDown(users []user) {
	op := d.rec.Op
	for _, u := range users {
		recorded := slices.IndexFunc(op.Scaled, func(w Workload) bool { return w.Ref == u.target.Ref && w.Kind == u.target.Kind })
		switch {
		case recorded >= 0:
			d.scaleToZero(op.Scaled[recorded])
		case u.target.Replicas > 0:
			op.Scaled = append(op.Scaled, u.target)
			d.scaleToZero(u.target)
		}
		d.work(about(ds.KindVolume, u.volume), ds.ReasonStopping, "stopping the pods that use it")
	}
}

func (d *decider) scaleToZero(w Workload) {
	d.doOnce(step(Scale{Workload: w, From: w.Replicas}, w.Kind+" "+w.String(), "down/"+d.rec.Op.ID))
}

// scalable lists the users that would start again elsewhere. Those of a
// strict-local volume cannot, so an eviction is enough.
func scalable(v Volume) []Workload {
	if v.StrictLocal {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(v.Workloads), func(w Workload) bool { return w.Kind != "ReplicaSet" && w.Kind != "StatefulSet" })
}

func (d *decider) scaleUp() {
	op := d.rec.Op
	op.Scaled = slices.DeleteFunc(op.Scaled, func(w Workload) bool {
		done := d.doOnce(step(Scale{Workload: w, To: w.Replicas}, w.Kind+" "+w.String(), "up/"+op.ID))
		if !done {
			d.work(about(ds.KindPod, w.Ref), ds.ReasonRestoring, fmt.Sprintf("scaling the %s back to %d", w.Kind, w.Replicas))
		}
		return done
	})
}
