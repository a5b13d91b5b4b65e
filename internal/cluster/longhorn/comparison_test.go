package longhorn_test

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// verdict is what Longhorn's controllers did with a layout.
type verdict struct {
	releases string // a letter for each node-drain-policy under which n1's budget went
	rebuilds bool   // it began to fill a replica on n2 or n3
}

// TestTheGateAgreesWithLonghorn compares the rules with the recorded verdicts of Longhorn's own code.
func TestTheGateAgreesWithLonghorn(t *testing.T) {
	text, err := os.ReadFile("testdata/layouts.txt")
	require.NoError(t, err)
	for _, version := range []string{"v1.5.4", "v1.12.1"} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			a, counts := newAPI(t), map[string]int{}
			for line := range strings.Lines(string(text)) {
				if words := strings.Fields(line); len(words) > 0 && words[0] != "#" {
					l, theirs := parseLayout(t, words), words[5:]
					c := a.read(t, l.objects(version))
					counts[compare(t, strings.Join(words[:5], " "), l, c, verdict{releases: theirs[0], rebuilds: theirs[1] != "-"})]++
				}
			}
			t.Log(counts)
			assert.Len(t, counts, 4, "every kind of outcome is in the table")
		})
	}
}

func parseLayout(t *testing.T, words []string) layout {
	wanted, err := strconv.Atoi(words[1])
	require.NoError(t, err)
	l := layout{attached: words[0] == "attached", wanted: wanted}
	for i := range l.places {
		l.places[i].replica, l.places[i].fault, _ = strings.Cut(words[2+i], "+")
	}
	return l
}

// compare checks one layout, and returns how the two sides stand to each other.
func compare(t *testing.T, name string, l layout, c model.Cluster, theirs verdict) string {
	blockers, awaitsBudget := drain(c)
	safe, released := len(blockers) == 0, strings.Contains(theirs.releases, "d")
	if awaitsBudget {
		assert.Subset(t, []byte(theirs.releases), []byte("dsal"), "%s: waits for a budget that Longhorn keeps", name)
	}
	c.Longhorn.EvictsAll = true
	if _, awaits := drain(c); awaits {
		assert.Contains(t, theirs.releases, "e", "%s: waits for a budget that block-for-eviction keeps", name)
	}

	// Only a replica that is healthy has data that a reboot could take away.
	atStake := l.places[0].replica == "good"
	if due := slices.Contains(blockers, ds.ReasonRebuildDue); atStake && theirs.rebuilds {
		assert.True(t, due, "%s: does not wait for the rebuild that Longhorn starts", name)
	} else if !l.rebuildFollows() {
		assert.False(t, due, "%s: waits for a rebuild that Longhorn does not start", name)
	}

	switch {
	case safe && released:
		return "both go"
	case released:
		return "only zedkube waits"
	case !safe:
		return "both wait"
	}
	assert.False(t, atStake, "%s: safe, although Longhorn protects the copy on n1", name)
	return "only Longhorn waits, for a failed replica"
}

// rebuildFollows reports a passing state that holds Longhorn back: a migration's
// clone, or an engine that has yet to notice a dead node.
func (l layout) rebuildFollows() bool {
	return l.has("clone") || l.places[1] == place{"good", "down"}
}

// drain gives n1 its turn, and returns why storage holds it up, or else whether it waits for the instance manager's budget.
func drain(c model.Cluster) (blockers []ds.Reason, awaitsBudget bool) {
	now := model.Time{Wall: time.Date(2026, 2, 1, 0, 0, 0, 0, time.UTC), Up: time.Hour}
	s := plan.Snapshot{Config: config.Default().Rules(), BootID: c.Self.BootID, Cluster: c,
		Commands: []model.Request{{Origin: model.Origin{Source: "cli"}, Kind: model.KindDrain}}}
	s.Cluster.Copy.Synced = true
	s.Config.MaxUnavailable = 3 // so that a peer that is down does not hide the gate
	s.Record = plan.Decide(s, now).Record
	s.Commands = nil
	s.Cluster.Lease.Turns = map[string]model.Turn{"n1": {Node: "n1", State: model.TurnHolding, ID: s.Record.Op.ID}}
	for _, b := range plan.Decide(s, now).Status.Blockers {
		if b.Kind == ds.KindVolume {
			blockers = append(blockers, b.Reason)
		}
		awaitsBudget = awaitsBudget || b.Kind == ds.KindBudget
	}
	return blockers, awaitsBudget
}
