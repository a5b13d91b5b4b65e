package agentreport

import (
	"context"
	"errors"
	"io"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/model"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// server is an API server whose clock is ahead of the node's.
type server struct {
	mu       sync.Mutex
	ahead    time.Duration
	answered bool
	err      error
	attempts int
	written  []Report
}

func (s *server) Set(_ context.Context, _, _, value string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.attempts++
	if s.err != nil {
		return s.err
	}
	report, err := Parse(value)
	s.written = append(s.written, report)
	s.answered = true
	return err
}

func (s *server) Now() (time.Time, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.answered {
		return time.Now(), false
	}
	return time.Now().Add(s.ahead), true
}

func (s *server) fail(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.err = err
}

// after lets that much time pass, and returns the reports that have been written since the last call.
func (s *server) after(d time.Duration) []Report {
	time.Sleep(d)
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	written := s.written
	s.written = nil
	return written
}

func ownNode() model.Node { return model.Node{Name: "n1", UID: "uid"} }

func idle() Report { return Report{Format: Format, Phase: ds.Idle} }

func inPhase(phase ds.Phase, blockers ...ds.Blocker) Report {
	return Report{Format: Format, Phase: phase, Operation: ds.Reboot, Blockers: blockers}
}

func startWriter(t *testing.T, s *server, ping func(context.Context) error) (w *Writer, stop func()) {
	log := logrus.New()
	log.SetOutput(io.Discard)
	w = NewWriter(s, ping, log)
	ctx, stop := context.WithCancel(t.Context())
	go w.Run(ctx)
	return w, stop
}

func responds(context.Context) error { return nil }

// withWriter runs a test on a fake clock, with a Writer that has written its first report.
func withWriter(t *testing.T, test func(t *testing.T, w *Writer, s *server, stop func())) {
	synctest.Test(t, func(t *testing.T) {
		s := &server{}
		w, stop := startWriter(t, s, responds)
		defer stop()
		require.Empty(t, s.after(time.Hour), "there is no Node yet")
		w.Set(ownNode(), idle(), false)
		require.Len(t, s.after(0), 1)
		test(t, w, s, stop)
	})
}

func TestProgressCostsOneWriteAMinute(t *testing.T) {
	withWriter(t, func(t *testing.T, w *Writer, s *server, _ func()) {
		assert.Len(t, s.after(10*time.Minute), 10)

		evicting := ds.Blocker{Kind: ds.KindPod, Reason: ds.ReasonEvicting, Needs: ds.NeedsWork}
		w.Set(ownNode(), inPhase(ds.EvictingPods, evicting), false)
		assert.Len(t, s.after(newsDelay), 1)
		for range 59 {
			evicting.Name += "x"
			w.Set(ownNode(), inPhase(ds.EvictingPods, evicting), false)
			assert.Empty(t, s.after(time.Second))
		}
		assert.Equal(t, evicting.Name, s.after(time.Second)[0].Blockers[0].Name)
	})
}

func TestNewsIsGatheredAndAnOutcomeIsNot(t *testing.T) {
	withWriter(t, func(t *testing.T, w *Writer, s *server, _ func()) {
		for _, phase := range []ds.Phase{ds.Checking, ds.Cordoning, ds.MigratingVMs} {
			w.Set(ownNode(), inPhase(phase), false)
			assert.Empty(t, s.after(time.Second))
		}
		written := s.after(newsDelay)
		require.Len(t, written, 1)
		assert.Equal(t, ds.MigratingVMs, written[0].Phase)

		ended := idle()
		ended.History = []model.Summary{{Outcome: model.Withdrawn, EndedAt: time.Now()}}
		w.Set(ownNode(), ended, false)
		assert.Len(t, s.after(0), 1)
	})
}

func TestThePlansPatchCarriesTheReport(t *testing.T) {
	withWriter(t, func(t *testing.T, w *Writer, s *server, _ func()) {
		w.Set(ownNode(), inPhase(ds.Complete), true)
		assert.Empty(t, s.after(time.Second), "a write now would make the patch conflict")

		patch := model.PatchNode{Annotations: map[string]string{model.StatusAnnotation: "reboot: Complete"}}
		w.Carry(patch, func(sent model.PatchNode) model.Result {
			assert.Equal(t, "reboot: Complete", sent.Annotations[model.StatusAnnotation])
			assert.Contains(t, sent.Annotations[Annotation], `"phase":"Complete"`)
			return model.Result{}
		})
		assert.Len(t, patch.Annotations, 1, "the plan's own map is unchanged")
		assert.Empty(t, s.after(heartbeatEvery-time.Second))
	})
}

func TestANewConfigurationDoesNotRaceTheCordonThatItAllows(t *testing.T) {
	withWriter(t, func(t *testing.T, w *Writer, s *server, _ func()) {
		unblocked := inPhase(ds.WaitingForTurn)
		unblocked.Requests = []ds.Request{{Source: "cli"}}
		unblocked.ConfigDigest = "new"
		w.Set(ownNode(), unblocked, false)
		assert.Empty(t, s.after(patchDelay/2))
		assert.Len(t, s.after(patchDelay/2), 1)
	})
}

func TestARefusedReportDoesNotHoldUpTheCordon(t *testing.T) {
	withWriter(t, func(t *testing.T, w *Writer, _ *server, _ func()) {
		refuseReports := func(sent model.PatchNode) model.Result {
			if sent.Annotations[Annotation] != "" {
				return model.Result{Err: "denied"}
			}
			return model.Result{}
		}
		assert.NotEmpty(t, w.Carry(model.PatchNode{}, refuseReports).Err)
		assert.Empty(t, w.Carry(model.PatchNode{}, refuseReports).Err)
	})
}

func TestFlushWaitsForTheLastPhaseButNotForLong(t *testing.T) {
	withWriter(t, func(t *testing.T, w *Writer, s *server, _ func()) {
		w.Set(ownNode(), inPhase(ds.Complete), false)
		w.Flush(t.Context())
		assert.Len(t, s.written, 1)

		w.Set(ownNode(), inPhase(ds.Confirming), false)
		w.Set(ownNode(), inPhase(ds.Complete), true) // a patch that never ends
		start := time.Now()
		w.Flush(t.Context())
		assert.Equal(t, lastWordTimeout, time.Since(start))
	})
}

func TestAFailedWriteIsTriedAgainSlowly(t *testing.T) {
	withWriter(t, func(t *testing.T, _ *Writer, s *server, _ func()) {
		s.fail(errors.New("no route"))
		s.after(2 * time.Minute)
		assert.Equal(t, 8, s.attempts)
		s.fail(nil)
		assert.Len(t, s.after(retryDelay), 1)
	})
}

func TestNothingIsWrittenToAnotherMachinesNode(t *testing.T) {
	withWriter(t, func(t *testing.T, w *Writer, s *server, stop func()) {
		w.Suspend()
		assert.Empty(t, s.after(time.Hour))
		stop()
		assert.Empty(t, s.after(0))
	})
}

func TestAStoppedAgentSaysSo(t *testing.T) {
	withWriter(t, func(t *testing.T, _ *Writer, s *server, stop func()) {
		stop()
		assert.True(t, s.after(0)[0].Stopped)
	})
}

func TestAnAgentThatHangsFallsSilent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &server{}
		w, stop := startWriter(t, s, func(ctx context.Context) error {
			<-ctx.Done()
			return ctx.Err()
		})
		defer stop()
		w.Set(ownNode(), idle(), false)
		assert.Empty(t, s.after(time.Hour))
	})
}

func TestTheHeartbeatIsByTheServersClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &server{ahead: 3 * time.Hour}
		w, stop := startWriter(t, s, responds)
		defer stop()
		w.Set(ownNode(), idle(), false)
		written := s.after(newsDelay)
		require.Len(t, written, 2)
		assert.WithinDuration(t, time.Now().Add(s.ahead), written[1].Heartbeat, time.Second)
	})
}

func TestAPatchThatNeverComesDoesNotStopTheHeartbeats(t *testing.T) {
	withWriter(t, func(t *testing.T, w *Writer, s *server, _ func()) {
		w.Set(ownNode(), idle(), true)
		assert.Len(t, s.after(3*heartbeatEvery), 3)
	})
}
