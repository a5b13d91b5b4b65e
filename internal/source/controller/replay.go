package controller

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/zedkube/zedkube/internal/model"
)

// clockSkew is how far the controller's clock may be ahead of the node's.
const clockSkew = 5 * time.Minute

const replayRemedy = "store the config again with a higher id.version, no lower controller_epoch, and a new config_timestamp if it has one; " +
	"Adam counts id.version up only if the stored config leaves it out"

var (
	errReplay   = errors.New("refused as a replay")
	errUnplaced = fmt.Errorf("%w: its orders have changed, but none of id.version, controller_epoch and config_timestamp has risen", errReplay)
)

// enrolment is what keeps a signed answer from counting twice, or on another
// node. No answer has a nonce, so its signature is good for ever and anywhere.
type enrolment struct {
	URL  string `json:"url"`
	UUID string `json:"uuid"`
	// Newest has the highest timestamp and the highest version of the configs that have been accepted.
	Newest edition `json:"newest,omitzero"`
	// EarlierEpochs is the highest timestamp that Newest has had before its epoch last rose.
	EarlierEpochs time.Time `json:"earlierEpochs,omitzero"`
	// Current is the fingerprint of the last config that has been accepted, which may come again.
	Current string `json:"current,omitempty"`
}

// edition places a config among those of one device. A controller need not set any of it.
type edition struct {
	Timestamp time.Time `json:"timestamp,omitzero"`
	Epoch     int64     `json:"epoch,omitempty"`   // rises when the controller is restored
	Version   string    `json:"version,omitempty"` // id.version
}

// accept notes a config, unless it may be older than one that has been accepted.
func (known *enrolment) accept(next edition, d model.Device, now time.Time) error {
	current := fingerprint(next, d)
	if current == known.Current {
		return nil
	}
	err := next.checkFollows(*known, now)
	isFirst := known.Current == "" && errors.Is(err, errUnplaced) // there is nothing that it could differ from
	if err != nil && !isFirst {
		return err
	}
	if next.Epoch > known.Newest.Epoch && known.Newest.Timestamp.After(known.EarlierEpochs) {
		known.EarlierEpochs = known.Newest.Timestamp
	}
	known.Newest = known.Newest.raisedTo(next)
	known.Current = current
	return nil
}

// fingerprint covers the edition and what a config orders, and not its bytes, which a
// controller may change by itself. It is stored, so its form must not change.
func fingerprint(e edition, d model.Device) string {
	counter := func(n *uint32) int64 {
		if n == nil {
			return -1
		}
		return int64(*n)
	}
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%d %d %q %d %d %q %t %d %q %t %d %d",
		e.Timestamp.UnixMicro(), e.Epoch, e.Version, counter(d.Reboot), counter(d.Shutdown),
		d.OSVersion, d.Activate, d.Retry, d.Image.SHA256, d.Maintenance, d.Items.DrainTimeout, d.Items.SkipAfter)))
}

// checkFollows fails unless e is later than all that is known. The node's clock only decides
// which field is asked first, so no clock lets in a config that has been accepted before.
func (e edition) checkFollows(known enrolment, now time.Time) error {
	newest := known.Newest
	// A restored controller may lower the epoch, but its date is then later than any of that epoch.
	isOfEndedEpoch := e.Epoch < newest.Epoch && !e.Timestamp.After(known.EarlierEpochs)
	if e.isDated(now) && newest.isDated(now) && !e.Timestamp.Equal(newest.Timestamp) && !isOfEndedEpoch {
		return e.checkTimestamp(newest)
	}
	if e.Epoch > newest.Epoch {
		return nil
	}
	if e.Epoch < newest.Epoch {
		return replayed("controller_epoch", strconv.FormatInt(e.Epoch, 10), strconv.FormatInt(newest.Epoch, 10))
	}
	if e.versionNumber() > newest.versionNumber() {
		return nil
	}
	if e.versionNumber() < newest.versionNumber() {
		return replayed("id.version", fmt.Sprintf("%.20q", e.Version), fmt.Sprintf("%.20q", newest.Version))
	}
	return e.checkTimestamp(newest)
}

func (e edition) checkTimestamp(newest edition) error {
	switch {
	case e.Timestamp.Equal(newest.Timestamp):
		return errUnplaced
	case e.Timestamp.IsZero():
		return replayed("config_timestamp", "(none)", newest.Timestamp.Format(time.RFC3339Nano))
	case e.Timestamp.Before(newest.Timestamp):
		return replayed("config_timestamp", e.Timestamp.Format(time.RFC3339Nano), newest.Timestamp.Format(time.RFC3339Nano))
	}
	return nil
}

// versionNumber is 0 for a version that is no number.
func (e edition) versionNumber() uint64 {
	number, _ := strconv.ParseUint(e.Version, 10, 64)
	return number
}

// raisedTo keeps the higher of each field. A new epoch starts afresh, which is how a controller takes back a wrong date.
func (e edition) raisedTo(next edition) edition {
	if next.Epoch > e.Epoch {
		return next
	}
	if next.Timestamp.After(e.Timestamp) {
		e.Timestamp = next.Timestamp
	}
	if next.Epoch == e.Epoch && next.versionNumber() > e.versionNumber() {
		e.Version = next.Version
	}
	return e
}

// isDated is false for a time in the future too, since one of the two clocks is wrong then.
func (e edition) isDated(now time.Time) bool {
	inTheFuture := model.Time{Wall: now}.ClockIsSet() && e.Timestamp.After(now.Add(clockSkew))
	return !e.Timestamp.IsZero() && !inTheFuture
}

func replayed(field, value, newest string) error {
	return fmt.Errorf("%w: its %s %s is older than %s, which has been accepted", errReplay, field, value, newest)
}
