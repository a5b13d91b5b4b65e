package request

import (
	"cmp"
	"slices"
	"strings"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Set is the requests that share one operation.
type Set []model.Request

// Any reports whether some request passes the test.
func (s Set) Any(test func(model.Request) bool) bool { return slices.ContainsFunc(s, test) }

// Lead is the kind that decides what the node does for them all, or the zero value if there are none. Any shutdown outranks a sentinel.
func (s Set) Lead() model.Traits {
	if len(s) == 0 {
		return model.Traits{}
	}
	shutsDown := s.Any(func(r model.Request) bool { return r.Kind.Traits().Then == ds.Shutdown })
	for _, row := range model.Kinds() {
		for i := range s {
			if s[i].Kind == row.Kind && (!shutsDown || !FromSentinel(s[i])) {
				return row
			}
		}
	}
	return model.Traits{}
}

// Operation is the one thing that the node does for all the requests, or "" if there are none.
func (s Set) Operation() ds.Operation { return s.Lead().Operation }

// StaysDown reports whether the node will go, and not come back by itself.
func (s Set) StaysDown() bool { return s.Lead().Then == ds.Shutdown }

// KeepsPower reports whether every shutdown that is asked for leaves the node on.
func (s Set) KeepsPower() bool {
	return s.Any(func(r model.Request) bool { return r.Kind.Traits().KeepsPower() }) && !s.Any(powersOff)
}

// Action is the configured command that carries out the operation, or "" if the agent has none to run.
func (s Set) Action(config model.Config) model.HostCommand {
	if action := s.Lead().Action; config.Commands[action] {
		return action
	}
	return ""
}

// IsInMaintenance reports whether the node has been drained for a maintenance that still stands.
func (s Set) IsInMaintenance() bool {
	return s.Any(func(r model.Request) bool { return r.Kind.Traits().IsMaintenance() && Answered(r) })
}

// StandsAnswered reports whether a requester may be acting on Complete during that
// operation. Nobody acts on the answer to a shutdown that has since been outranked.
func (s Set) StandsAnswered(current ds.Operation) bool {
	return s.Any(func(r model.Request) bool {
		operation := r.Kind.Traits().Operation
		return Answered(r) && (operation == ds.Drain || operation == current)
	})
}

// Purpose says to people what their operation is for.
func (s Set) Purpose(op model.Operation) string {
	var sources []string
	for _, r := range op.Asked {
		sources = rule.AppendNew(sources, r.Source)
	}
	what := string(op.Kind)
	if lead := s.Lead(); lead.KeepsOut && op.Kind == ds.Drain {
		what = lead.Kind.Name()
	}
	if len(sources) == 0 {
		return what
	}
	return what + ", asked by " + strings.Join(sources, " and ")
}

// Demand is what the requests come to together. Only the overrides of those that lead count,
// so none serves a request of another kind. A deadline leaves no time for budgets or for VMs that must not stop.
func (s Set) Demand() model.Demand {
	lead := s.Lead()
	d := model.Demand{
		Restarts: lead.Restarts(), StaysDown: lead.Then == ds.Shutdown,
		Retires: s.Any(retires) && !s.Any(HasDeadline), Unanswered: s.Any(Unanswered),
	}
	for _, r := range s {
		d.RollsBack = d.RollsBack || r.List == model.RollbackList
		if r.List == model.RolloutList {
			d.Rollouts = append(d.Rollouts, strings.TrimPrefix(r.Source, model.RolloutSourcePrefix))
		}
		if r.Kind == model.KindUpdate && lead.Kind == r.Kind {
			d.Update = r
		}
		if r.Kind == lead.Kind {
			d.Overrides = union(d.Overrides, r.Overrides)
		}
	}
	if lead.HasDeadline {
		d.Overrides = model.Overrides{IgnoreBudgets: true, StopVMs: true, AcceptLoss: true, SkipWindow: true}
	}
	return d
}

func union(a, b model.Overrides) model.Overrides {
	return model.Overrides{
		IgnoreBudgets: a.IgnoreBudgets || b.IgnoreBudgets,
		StopVMs:       a.StopVMs || b.StopVMs,
		AcceptLoss:    a.AcceptLoss || b.AcceptLoss,
		SkipWindow:    a.SkipWindow || b.SkipWindow,
		WithoutAPI:    a.WithoutAPI || b.WithoutAPI,
	}
}

// Deadline returns the request whose deadline runs out first.
func (s Set) Deadline() (first model.Request, found bool) {
	urgent := slices.DeleteFunc(slices.Clone(s), func(r model.Request) bool { return !HasDeadline(r) })
	if len(urgent) == 0 {
		return model.Request{}, false
	}
	return slices.MinFunc(urgent, func(a, b model.Request) int { return cmp.Compare(a.DueUptime, b.DueUptime) }), true
}

// ServesEVE reports whether the operation is one that EVE or the controller has
// asked for, and not someone else's that outranks theirs.
func (s Set) ServesEVE() bool {
	operation := s.Operation()
	return s.Any(func(r model.Request) bool {
		return FromEVE(r) && (r.Kind.Traits().Operation == operation || r.Kind.Traits().Then == operation)
	})
}

// Unanswered tests whether the request waits for Complete.
func Unanswered(r model.Request) bool { return r.AsksForDrain() && !Answered(r) }

// Answered tests whether Complete has been published for the request, and it still stands.
func Answered(r model.Request) bool { return r.State == model.RequestAnswered }

// HasDeadline tests whether the request is a shutdown that must be done in time.
func HasDeadline(r model.Request) bool { return r.Kind.Traits().HasDeadline }

func retires(r model.Request) bool { return r.Kind.Traits().Retires }

func powersOff(r model.Request) bool { return r.Kind.Traits().PowersOff() }

// KeepsOut tests whether the node has been drained for the request, and is to stay so through boots.
func KeepsOut(r model.Request) bool { return Answered(r) && r.Kind.Traits().KeepsOut }

// IsOrder tests whether the request is that of a NodeOperation, which may be gone.
func IsOrder(r model.Request) bool {
	return r.List == model.OrderList || r.List == model.FormerOrderList
}

// FromSentinel tests whether the request is that of the sentinel file or the sentinel command.
func FromSentinel(r model.Request) bool {
	return r.Source == model.SentinelFileSource || r.Source == model.SentinelCommandSource
}

// FromRequester tests whether the request came over pubsub, from an agent that waits for NodeDrainStatus.
func FromRequester(r model.Request) bool { return r.Requester != 0 }

// FromEVE tests whether the request came over pubsub or from the device config.
func FromEVE(r model.Request) bool {
	return FromRequester(r) || r.Source == model.ControllerRebootSource || r.Source == model.ControllerShutdownSource || r.Source == model.ControllerUpdateSource
}

// asksForRollouts tests whether the request is an operator's for the rollouts that are not automatic. Those then make their own.
func asksForRollouts(r model.Request) bool {
	return r.Kind == model.KindRollout && r.List == "" && r.IsOpen()
}

// FromPlan reports whether an UpdatePlan has made the request.
func FromPlan(r model.Request) bool { return strings.HasPrefix(r.Source, model.PlanSourcePrefix) }
