package controller

import (
	"context"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/zedkube/zedkube/internal/source/device"
)

// The pace of reports, by deviceConfig.interval.
const (
	progressReportsPerInterval = 6
	intervalsPerHeartbeat      = 10
)

// sender delivers the reports of an outbox, in their order.
type sender struct {
	session  *session
	outbox   *Outbox
	interval time.Duration

	last   report // the last that was delivered
	lastAt time.Time

	err     error // why the last try has failed
	retry   wait.Backoff
	retryAt time.Time
}

func newSender(s *session, outbox *Outbox, interval time.Duration) *sender {
	return &sender{session: s, outbox: outbox, interval: interval, retry: device.RetryBackoff(interval)}
}

// next returns how soon send should be called.
func (s *sender) next() (delay time.Duration, due bool) {
	oldest, waiting := s.outbox.oldest()
	switch {
	case s.session.uuid == "" || oldest.at.IsZero():
		return 0, false
	case s.err != nil:
		return time.Until(s.retryAt), true
	case waiting > 1 || oldest.milestone != s.last.milestone:
		return 0, true
	case waiting == 1:
		return time.Until(s.lastAt.Add(s.interval / progressReportsPerInterval)), true
	}
	return time.Until(s.lastAt.Add(s.interval * intervalsPerHeartbeat)), true
}

// send delivers the oldest report that waits, or else the latest once more.
func (s *sender) send(ctx context.Context) {
	oldest, waiting := s.outbox.oldest()
	if waiting == 0 {
		oldest.at = time.Now()
	}
	s.err = s.post(ctx, oldest)
	// A report that the controller cannot process would hold up all the others for ever.
	if s.err == nil || hasStatus(s.err, http.StatusUnprocessableEntity) {
		s.outbox.remove(oldest.report)
	}
	if s.err != nil {
		s.retryAt = time.Now().Add(s.retry.Step())
		return
	}
	s.last = oldest.report
	s.lastAt = time.Now()
	s.retry = device.RetryBackoff(s.interval)
}

func (s *sender) post(ctx context.Context, e entry) error {
	if e.image.id != "" {
		if err := s.session.postInfo(ctx, e.contentTreeInfo()); err != nil {
			return err
		}
	}
	return s.session.postInfo(ctx, e.deviceInfo())
}

// repeat has the latest report sent again.
func (s *sender) repeat() { s.lastAt = time.Time{} }

// retryNow ends the wait after a failure.
func (s *sender) retryNow() { s.retryAt = time.Time{} }
