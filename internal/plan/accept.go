package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	. "github.com/zedkube/zedkube/internal/model"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// The feeds that Decide makes itself.
const (
	updateFeed  = "update"
	rolloutFeed = "rollout"
)

// accept brings the record's requests in line with every source.
func (d *decider) accept() {
	d.readDevice()
	feeds := map[string]RequestList{updateFeed: d.stepUpdate()}
	maps.Copy(feeds, d.Lists)
	d.readAnnotation()
	for _, command := range d.Commands {
		d.out.Refusals = append(d.out.Refusals, d.obey(command))
	}
	feeds[rolloutFeed] = d.dueRollouts()

	d.dropWithdrawn(feeds)
	for _, name := range slices.Sorted(maps.Keys(feeds)) {
		for _, r := range feeds[name].Requests {
			if r.List = name; !d.spent(r) {
				d.add(r)
			}
		}
		d.warnOf(feeds[name].Problems...)
	}
	d.warnOf(d.Problems...)
}

func (d *decider) warnOf(problems ...Problem) {
	for _, p := range problems {
		kind := ds.KindSource
		if strings.HasPrefix(p.Where, "/") {
			kind = ds.KindFile
		}
		d.warn(about(kind, Ref{Name: clip(p.Where)}), ds.ReasonBadInput, p.Message, "correct it; until then it changes nothing")
	}
}

func (d *decider) dropWithdrawn(feeds map[string]RequestList) {
	// gone reports whether the feed is sure that it no longer lists the request.
	gone := func(sameID bool) func(Request) bool {
		return func(r Request) bool {
			feed := feeds[r.List]
			return r.List != "" && !feed.Pending &&
				!slices.ContainsFunc(feed.Problems, func(p Problem) bool { return p.Source == r.Source }) &&
				!slices.ContainsFunc(feed.Requests, func(o Request) bool { return o.Source == r.Source && (!sameID || o.ID == r.ID) })
		}
	}
	if !d.committed() {
		d.rec.Requests = slices.DeleteFunc(d.rec.Requests, gone(false))
	}
	d.rec.Spent = slices.DeleteFunc(d.rec.Spent, gone(true))
	if f := d.rec.Failure; f != nil {
		if f.Requests = slices.DeleteFunc(f.Requests, gone(true)); len(f.Requests) == 0 {
			d.rec.Failure = nil
		}
	}
}

func (d *decider) spent(r Request) bool {
	return slices.ContainsFunc(d.rec.Spent, func(o Request) bool { return o.Source == r.Source && o.ID == r.ID })
}

// spend removes requests so that their feeds do not bring them back.
func (d *decider) spend(which func(Request) bool) (spent []Request) {
	d.rec.Requests = slices.DeleteFunc(d.rec.Requests, func(r Request) bool {
		if !which(r) {
			return false
		}
		if spent = append(spent, r); r.List != "" {
			d.rec.Spent = append(d.rec.Spent, r)
		}
		return true
	})
	return spent
}

func every(Request) bool { return true }

func (d *decider) add(r Request) {
	r.At, r.Detail = d.now.Wall.UTC(), clip(r.Detail)
	i := slices.IndexFunc(d.rec.Requests, func(o Request) bool { return o.Source == r.Source })
	if i < 0 {
		d.rec.Requests = append(d.rec.Requests, r)
	} else {
		old := d.rec.Requests[i]
		r.At = old.At
		d.rec.Requests[i] = r
		if old.Operation == r.Operation && (old.ID == r.ID || r.Requester == 0) {
			return
		}
	}
	d.rec.Failure, d.rec.Interrupted = nil, false
	// Each requester sees the drain in progress, and then a Complete of its own.
	if op := d.rec.Op; op != nil && !d.committed() {
		if op.Cleared = false; op.Stage == Drained {
			op.Stage = Draining
		}
	}
}

// committed reports whether something has started that cannot be called back.
func (d *decider) committed() bool {
	op := d.rec.Op
	return op != nil && acting(op) || d.attempt(Run{Command: RunActivate}).Running
}

// obey carries out a command, and returns why not.
func (d *decider) obey(c Command) (refusal string) {
	switch {
	case c.Cancel:
		return d.cancel(c.Request.Source)
	case d.Unsaved != "":
		return "the request cannot be recorded: " + d.Unsaved
	case c.Request.Operation == ds.Rollout:
		if len(d.Config.Rollouts) == 0 {
			return "no rollouts are configured"
		}
		d.rec.RolloutAsked = true
		d.rec.Spent = slices.DeleteFunc(d.rec.Spent, func(r Request) bool { return r.List == rolloutFeed })
	default:
		d.add(c.Request)
	}
	return ""
}

// cancel withdraws one source's request, or with an empty source everything.
func (d *decider) cancel(source string) (refusal string) {
	if source != "" {
		if !d.committed() {
			d.spend(func(r Request) bool { return r.Source == source })
		}
		if f := d.rec.Failure; f != nil {
			f.Requests = slices.DeleteFunc(f.Requests, func(r Request) bool { return r.Source == source })
		}
		return ""
	}
	if d.committed() {
		return fmt.Sprintf("too late: the %s has started", cmp.Or(d.merged(), ds.Update))
	}
	d.rec.Failure, d.rec.RolloutAsked = nil, false
	d.abandonUpdate()
	waiting := slices.DeleteFunc(d.spend(every), func(r Request) bool { return r.Requester == 0 })
	op := d.rec.Op
	if len(waiting) > 0 { // they wait for an answer
		d.rec.Failure = &Failure{Requests: waiting, Cordoned: op != nil && op.Cordoned,
			Failure: ds.Failure{Reason: ds.ReasonCancelled, Message: "an operator has cancelled the drain", At: d.now.Wall.UTC()}}
	}
	if op != nil && op.Booted && d.hookDue(RunAfterBoot) && d.attempt(Run{Command: RunAfterBoot}).Failed() {
		op.Hooks = append(op.Hooks, RunAfterBoot) // the operator gives up on it
	}
	if op != nil && len(op.Drivers) > 0 {
		op.Drivers, op.Stage, op.Outcome = nil, Returning, Withdrawn
	}
	return ""
}

// readAnnotation takes a request from the Node. It is recorded first and
// removed from the Node afterwards, so it is used once whatever crashes.
func (d *decider) readAnnotation() {
	value := d.self.Annotations[RequestAnnotation]
	if !d.Cluster.SelfSynced || d.Cluster.Fresh || value == d.rec.Annotation || d.Unsaved != "" {
		return
	}
	if value == "" {
		d.rec.Annotation = ""
		return
	}
	word, why, _ := strings.Cut(value, ":")
	command := Command{Request: Request{Source: "annotation", Detail: strings.TrimSpace(why)}}
	switch op := ds.Operation(strings.ToLower(strings.TrimSpace(word))); op {
	case ds.Reboot, ds.Shutdown, ds.Drain, ds.Rollout:
		command.Request.Operation = op
	case "cancel":
		command = Command{Cancel: true}
	default:
		message, remedy := fmt.Sprintf("%s is %q", RequestAnnotation, value), "set it to reboot, shutdown, drain, rollout or cancel"
		d.warn(aboutNode(d.self.Name), ds.ReasonBadInput, message, remedy)
		if d.first("annotation/" + value) {
			d.nodeEvent(true, "RequestRefused", message+"; "+remedy)
		}
		return
	}
	d.rec.Annotation = value
	if refusal := d.obey(command); refusal != "" {
		d.nodeEvent(true, "RequestRefused", value+": "+refusal)
	}
}

// merged is the one thing that the node does for all its requests.
func (d *decider) merged() ds.Operation {
	for _, op := range []ds.Operation{ds.Update, ds.Reboot, ds.Shutdown, ds.Drain, ds.Rollout} {
		// A requester that will restart the node itself outranks a shutdown too.
		if d.asked(func(r Request) bool { return r.Operation == op }) && (op != ds.Shutdown || d.staysDown()) {
			return op
		}
	}
	return ""
}

func (d *decider) asked(which func(Request) bool) bool {
	return slices.ContainsFunc(d.rec.Requests, which)
}

func restarts(r Request) bool {
	does := cmp.Or(r.Intent, r.Operation)
	return does == ds.Reboot || does == ds.Update
}

// staysDown reports whether the node will not come back by itself.
func (d *decider) staysDown() bool {
	return d.asked(func(r Request) bool { return cmp.Or(r.Intent, r.Operation) == ds.Shutdown }) && !d.asked(restarts)
}

func (d *decider) overrides() (all Overrides) {
	for _, r := range d.rec.Requests {
		all.IgnoreBudgets = all.IgnoreBudgets || r.Overrides.IgnoreBudgets
		all.StopVMs = all.StopVMs || r.Overrides.StopVMs
		all.AcceptLoss = all.AcceptLoss || r.Overrides.AcceptLoss
		all.SkipWindow = all.SkipWindow || r.Overrides.SkipWindow
	}
	return all
}

func published(r Request) ds.Request {
	return ds.Request{Source: r.Source, Operation: r.Operation, Detail: r.Detail, Overrides: r.Overrides.Names(), RequestedAt: r.At}
}
