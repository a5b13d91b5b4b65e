package plan_test

import (
	"encoding/json"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// site drives Decide as the agent's loop does, for one node. Steps take effect
// at once; what peers and Longhorn do is left to each test.
type site struct {
	plan.Snapshot
	tb      testing.TB
	now     model.Time
	version int

	slow       bool                               // migrations stay open, and evicted pods terminating
	startPhase string                             // of new migrations; Running if empty
	results    map[model.HostCommand]model.Result // of the host's commands
	refuse     func(model.Action) model.Result    // fails a step by returning an Err

	last     plan.Decision
	taken    []model.Action // every try, in order
	events   []string       // their reasons
	refusals []string
	answers  []ds.State // each change of EVE's status
	outcomes []model.Outcome
}

func (s *site) nextVersion() string {
	s.version++
	return strconv.Itoa(s.version)
}

func (s *site) tick(d time.Duration) { s.now.Wall, s.now.Up = s.now.Wall.Add(d), s.now.Up+d }

// decide is one turn of the loop. A read that it asks for serves the next.
func (s *site) decide() {
	s.tick(time.Millisecond)
	d := plan.Decide(s.Snapshot, s.now)
	require.NoError(s.tb, d.Record.Check())
	s.last, s.Record, s.Memory, s.Commands, s.Cluster.Fresh = d, d.Record, d.Memory, nil, d.Confirm != ""
	s.refusals = append(s.refusals, d.Refusals...)
	s.answers = slices.Compact(append(s.answers, d.EVE.Status))
	for _, e := range d.Events {
		s.events = append(s.events, e.Reason)
	}
	if d.Finished != nil {
		s.outcomes = append(s.outcomes, d.Finished.Outcome)
		s.Attempts.Forget()
	}
	for _, step := range d.Steps {
		s.taken = append(s.taken, step.Action)
		var result model.Result
		if s.refuse != nil {
			result = s.refuse(step.Action)
		}
		if result.Err == "" {
			result = s.apply(step.Action)
		}
		s.Attempts.End(step, result, s.now)
	}
}

// settle decides until the agent has nothing to do. It must then say what it waits for.
func (s *site) settle() {
	for range 200 {
		s.decide()
		if d := s.last; len(d.Steps) == 0 && !d.Save && !s.Cluster.Fresh && (d.Wake == 0 || d.Wake > time.Millisecond) {
			if !slices.Contains([]ds.Phase{ds.Idle, ds.Complete, ds.Failed}, d.Status.Phase) {
				require.NotEmpty(s.tb, d.Status.Blockers, "it waits in %s without a blocker", d.Status.Phase)
			}
			return
		}
	}
	require.Failf(s.tb, "the agent never comes to rest", "%+v\n%+v", s.last.Status, s.last.Steps)
}

// pass lets time go by. The agent wakes only when it has asked to.
func (s *site) pass(period time.Duration) {
	end := s.now.Up + period
	for s.settle(); s.last.Wake > 0 && s.now.Up+s.last.Wake <= end; s.settle() {
		s.tick(s.last.Wake)
	}
	s.tick(max(0, end-s.now.Up))
}

// restart leaves the agent only what it has written to disk.
func (s *site) restart() {
	stored, err := json.Marshal(s.Record)
	require.NoError(s.tb, err)
	s.Record, s.Memory, s.Attempts = model.Record{}, plan.Memory{}, model.Attempts{}
	require.NoError(s.tb, json.Unmarshal(stored, &s.Record))
}

// powerCycle is a fast reboot: the cluster still shows the reports of the old boot.
func (s *site) powerCycle() {
	s.restart()
	s.BootID, s.now = "boot-"+s.nextVersion(), model.Time{Wall: s.now.Wall.Add(time.Minute), Up: 20 * time.Second}
	s.settle()
}

// comeUp has the kubelet and KubeVirt report in this boot.
func (s *site) comeUp() {
	s.Cluster.Self.BootID, s.Cluster.Self.VirtHeartbeat = s.BootID, s.now.Wall
	s.settle()
}

func (s *site) boot() {
	s.powerCycle()
	s.comeUp()
}

// all returns the tries of one type of action.
func all[A model.Action](s *site) (actions []A) {
	for _, action := range s.taken {
		if a, ok := action.(A); ok {
			actions = append(actions, a)
		}
	}
	return actions
}

func (s *site) ran() (commands []model.HostCommand) {
	for _, run := range all[model.Run](s) {
		commands = append(commands, run.Command)
	}
	return commands
}

func (s *site) evicted() (names []string) {
	for _, removal := range all[model.RemovePod](s) {
		names = append(names, removal.Name)
	}
	return names
}

func (s *site) migrated() (names []string) {
	for _, m := range all[model.Migrate](s) {
		names = append(names, m.VMIName)
	}
	return names
}

func (s *site) cordons() int {
	return len(slices.DeleteFunc(all[model.PatchNode](s), func(m model.PatchNode) bool { return m.Unschedulable == nil || !*m.Unschedulable }))
}

// names lists blockers as "name Reason".
func names(blockers []ds.Blocker) (list []string) {
	for _, b := range blockers {
		list = append(list, b.Name+" "+string(b.Reason))
	}
	return list
}

func (s *site) blockers() []string { return names(s.last.Status.Blockers) }
func (s *site) warnings() []string { return names(s.last.Status.Warnings) }

func (s *site) wantRan(commands ...model.HostCommand) {
	s.tb.Helper()
	require.Equal(s.tb, commands, s.ran(), "phase %s, blockers %v", s.last.Status.Phase, s.blockers())
}

// want checks the blockers. With none the node must have been let go, and otherwise not.
func (s *site) want(blockers ...string) {
	s.tb.Helper()
	require.ElementsMatch(s.tb, blockers, s.blockers())
	require.Equal(s.tb, len(blockers) == 0, s.last.Status.Phase == ds.Complete, "phase %s", s.last.Status.Phase)
}

// wantUndisturbed checks that the node waits for these, and has touched nothing.
func (s *site) wantUndisturbed(blockers ...string) {
	s.tb.Helper()
	s.want(blockers...)
	require.False(s.tb, s.last.Status.HasTurn, "turn")
	require.Zero(s.tb, s.cordons(), "cordons")
	for _, action := range s.taken {
		switch action.(type) {
		case model.PatchNode, model.SetTurn, model.ReadScale:
		default:
			require.Failf(s.tb, "the node is disturbed", "%#v", action)
		}
	}
}

// wantClean checks that the operation has ended and left no mark.
func (s *site) wantClean(phase ds.Phase) {
	s.tb.Helper()
	require.Equal(s.tb, phase, s.last.Status.Phase, "blockers %v", s.blockers())
	require.Nil(s.tb, s.Record.Op)
	require.False(s.tb, s.Cluster.Self.Unschedulable, "cordon")
	require.Empty(s.tb, s.Cluster.Self.Annotations)
	require.NotContains(s.tb, s.Cluster.Lease.Turns, self)
	for _, m := range s.Cluster.KubeVirt.Migrations {
		require.NotEqual(s.tb, self, m.DrainedNode, "migration %s", m.Name)
	}
	for _, m := range s.Cluster.KubeVirt.VMs {
		require.Nil(s.tb, m.Mark, m.Name)
	}
	for _, v := range s.Cluster.Longhorn.Volumes {
		require.Nil(s.tb, v.Mark, v.Name)
	}
}

// scenario is a row of a table: how the site differs, and what a reboot then waits for.
type scenario struct {
	name  string
	given func(*site)
	want  string // the one blocker; with none the node reboots
}

func checkReboots(t *testing.T, base func(*site), scenarios []scenario) {
	t.Helper()
	for _, c := range scenarios {
		t.Run(c.name, func(t *testing.T) {
			s := newSite(t)
			if base != nil {
				base(s)
			}
			c.given(s)
			s.ask(ds.Reboot)
			switch {
			case c.want == "":
				s.want()
				s.wantRan(model.RunReboot)
			case s.last.Status.Phase == ds.Blocked || s.last.Status.Phase == ds.WaitingForTurn:
				s.wantUndisturbed(c.want)
			default:
				s.want(c.want)
				s.wantRan()
			}
		})
	}
}
