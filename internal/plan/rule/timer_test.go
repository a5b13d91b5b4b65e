package rule

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/zedkube/zedkube/internal/model"
)

type (
	raining struct {
		Condition
		place string
	}
	snowing struct {
		Condition
		place string
	}
)

const owner Owner = 0

// decide is one decision, at that many minutes after the boot.
func decide(timers Timers, minute int, rule func(*TimerSet)) (Timers, time.Duration) {
	set := NewTimerSet(timers, model.Time{Up: time.Duration(minute) * time.Minute})
	rule(set)
	return set.Timers(), set.Wake()
}

func rainSince(timers Timers, minute int) (after Timers, since int) {
	after, _ = decide(timers, minute, func(s *TimerSet) { since = int(s.Open(owner).Since(raining{}).Minutes()) })
	return after, since
}

func TestATimerRunsWhileItIsAskedAbout(t *testing.T) {
	timers, _ := rainSince(nil, 1)
	timers, wake := decide(timers, 3, func(s *TimerSet) { assert.False(t, s.Open(owner).Lasted(raining{}, 5*time.Minute)) })
	assert.Equal(t, 3*time.Minute, wake)
	_, wake = decide(timers, 6, func(s *TimerSet) { assert.True(t, s.Open(owner).Lasted(raining{}, 5*time.Minute)) })
	assert.Zero(t, wake)
}

func TestATimerIsResetWhenItsConditionEnds(t *testing.T) {
	for name, rule := range map[string]func(*TimerSet){
		"it is not asked about": func(s *TimerSet) { s.Open(owner) },
		"another place":         func(s *TimerSet) { s.Open(owner).Since(raining{place: "elsewhere"}) },
		"another type":          func(s *TimerSet) { s.Open(owner).Since(snowing{place: ""}) },
		"its owner is reset":    func(s *TimerSet) { s.Reset(owner) },
	} {
		timers, _ := rainSince(nil, 1)
		timers, _ = decide(timers, 2, rule)
		_, since := rainSince(timers, 3)
		assert.Equal(t, 3, since, name)
	}
}

func TestTimersStandStillWhileTheirOwnerIsNotLookedAt(t *testing.T) {
	timers, _ := rainSince(nil, 1)
	timers, _ = decide(timers, 3, func(*TimerSet) {})
	timers, _ = decide(timers, 30, func(*TimerSet) {})
	timers, since := rainSince(timers, 60)
	assert.Equal(t, 58, since, "two minutes have counted")
	_, since = rainSince(timers, 70)
	assert.Equal(t, 58, since)
}

func TestADecisionLeavesTheEarlierTimersAlone(t *testing.T) {
	timers, _ := rainSince(nil, 1)
	decide(timers, 2, func(s *TimerSet) { s.Reset(owner) })
	_, since := rainSince(timers, 3)
	assert.Equal(t, 1, since)
}
