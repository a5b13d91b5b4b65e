package rule

import (
	"flag"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/zedkube/zedkube/internal/model"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

func TestMain(m *testing.M) {
	// Defaults, which the command line overrides: the same cases on every run.
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.nofailfile", "true")
	m.Run()
}

const (
	timeout   = 5 // minutes, as all times here
	objects   = 3
	levels    = 3
	allowance = 4
	runLength = 4
)

// drawVerdict is anything that rules might say of a few objects. Each run ends after runLength, and a new one may follow.
func drawVerdict(t *rapid.T, minute int) Verdict {
	v := Open()
	for _, i := range rapid.SliceOfN(rapid.IntRange(0, objects-1), 1, 2*objects).Draw(t, "objects") {
		subject := Named(ds.KindPod, strconv.Itoa(i))
		v.Wait(subject, ds.Reason(strconv.Itoa(minute)), "a new message", "a remedy")
		v.Reached(subject, "", rapid.IntRange(1, levels).Draw(t, "level"))
		v.Allow(time.Duration(rapid.IntRange(0, allowance).Draw(t, "allowance")) * time.Minute)
		v.Running(subject, strconv.Itoa((minute+i)/runLength))
	}
	return v
}

// However blockers come and go, change their reasons, repeat their levels and overlap their
// runs, they cannot keep the turn for longer than their real advances pay for.
func TestNoCycleOfBlockersPassesForProgress(t *testing.T) {
	const advances = objects * (1 + levels)
	const bound = (advances + 1) * (timeout + allowance + runLength)
	rapid.Check(t, func(t *rapid.T) {
		var tracker StallTracker
		var timers Timers
		for minute := 1; ; minute++ {
			require.Less(t, minute, bound, "it never stalls")
			set := NewTimerSet(timers, model.Time{Up: time.Duration(minute) * time.Minute})
			v := drawVerdict(t, minute)
			tracker = tracker.Observe(v)
			if tracker.Stalled(timeout*time.Minute, set.Open(0)) {
				require.Greater(t, minute, timeout)
				return
			}
			timers = set.Timers()
		}
	})
}
