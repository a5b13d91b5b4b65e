package controller

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/zedkube/zedkube/internal/model"
)

// clockSkew is how far the controller's clock may be ahead of the node's.
const clockSkew = 5 * time.Minute

// maxEpochs bounds enrolment.Epochs.
const maxEpochs = 256

const replayRemedy = "store the config again with a higher id.version, or a controller_epoch that it has never had, " +
	"and a new config_timestamp if it has one; Adam counts id.version up only if the stored config leaves it out"

var (
	errReplay   = errors.New("refused as a replay")
	errUnplaced = fmt.Errorf("%w: its orders have changed, but neither id.version nor config_timestamp has risen", errReplay)
)

// enrolment is what keeps a signed answer from counting twice, or on another
// node. No answer has a nonce, so its signature is good for ever and anywhere.
type enrolment struct {
	URL  string `json:"url"`
	UUID string `json:"uuid"`
	// Newest has the current epoch, and the highest timestamp and version that have been accepted in it.
	Newest edition `json:"newest,omitzero"`
	// Highest has the highest timestamp and version that have been accepted in any epoch.
	Highest edition `json:"highest,omitzero"`
	// Epochs are those that have been accepted, in ascending order. Any below UnlistedBelow may have been too.
	Epochs        []int64 `json:"epochs,omitempty"`
	UnlistedBelow *int64  `json:"unlistedBelow,omitempty"`
	// Orders is the fingerprint of the last config that has been accepted.
	Orders string `json:"orders,omitempty"`
}

// edition places a config among those of one device. A controller need not set any of it.
type edition struct {
	Timestamp time.Time `json:"timestamp,omitzero"`
	Epoch     int64     `json:"epoch,omitempty"`   // changes, either way, when the controller is restored
	Version   string    `json:"version,omitempty"` // id.version
}

// accept notes a config, unless it changes an order and may be older than one that has been accepted.
func (known *enrolment) accept(next edition, d model.Device, now time.Time) error {
	if len(known.Epochs) == 0 && known.Newest != (edition{}) { // it was stored with only its newest edition
		known.Highest = known.Newest
		known.Epochs = []int64{known.Newest.Epoch}
		known.UnlistedBelow = new(known.Newest.Epoch)
	}
	orders := fingerprint(d)
	earlier := known.predecessor(next)
	err := next.checkFollows(earlier, now)
	isFirst := known.Orders == "" && next.Epoch == known.Newest.Epoch && errors.Is(err, errUnplaced) // it has nothing to differ from
	switch {
	case err == nil || isFirst:
	case orders == known.Orders: // a replay would change nothing
		return nil
	default:
		return err
	}
	known.Newest = next // a new epoch starts afresh, which is how a controller takes back a wrong date
	if next.Epoch == earlier.Epoch {
		known.Newest = earlier.raisedTo(next)
	}
	known.Highest = known.Highest.raisedTo(known.Newest)
	known.Orders = orders
	if i, listed := slices.BinarySearch(known.Epochs, next.Epoch); !listed {
		known.Epochs = slices.Insert(known.Epochs, i, next.Epoch)
	}
	if len(known.Epochs) > maxEpochs {
		known.Epochs = known.Epochs[1:]
		known.UnlistedBelow = new(known.Epochs[0])
	}
	return nil
}

// predecessor is the edition that next must be later than. Its epoch differs only if that of next is new.
func (known *enrolment) predecessor(next edition) edition {
	switch {
	case next.Epoch == known.Newest.Epoch:
		return known.Newest
	case slices.Contains(known.Epochs, next.Epoch):
		return edition{Timestamp: known.Highest.Timestamp, Epoch: next.Epoch, Version: known.Highest.Version}
	case known.UnlistedBelow != nil && next.Epoch < *known.UnlistedBelow: // its versions are unknown, so only a date can tell
		return edition{Timestamp: known.Highest.Timestamp, Epoch: next.Epoch, Version: next.Version}
	}
	return known.Newest
}

// fingerprint covers what a config orders, and not its bytes, which a controller
// may change by itself. It is stored, so its form must not change.
func fingerprint(d model.Device) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%v %v %q %t %d %q %q %t %d %d", counterOf(d.Reboot), counterOf(d.Shutdown),
		d.OSVersion, d.Activate, d.Retry, d.Image.ID, d.Image.SHA256, d.Maintenance, d.Items.DrainTimeout, d.Items.SkipAfter)))
}

// checkFollows fails unless e is the later of the two. The node's clock only decides which
// field is asked first, so no clock lets in a config that has been accepted before.
func (e edition) checkFollows(earlier edition, now time.Time) error {
	switch {
	case e.isDated(now) && earlier.isDated(now) && !e.Timestamp.Equal(earlier.Timestamp):
	case e.Epoch != earlier.Epoch, e.versionNumber() > earlier.versionNumber():
		return nil
	case e.versionNumber() < earlier.versionNumber():
		return fmt.Errorf("%w: its id.version %.20q is older than %.20q, which has been accepted", errReplay, e.Version, earlier.Version)
	}
	switch {
	case e.Timestamp.Equal(earlier.Timestamp):
		return errUnplaced
	case e.Timestamp.Before(earlier.Timestamp):
		return fmt.Errorf("%w: its config_timestamp is missing, or older than %s, which has been accepted", errReplay, earlier.Timestamp.Format(time.RFC3339Nano))
	}
	return nil
}

// versionNumber is 0 for a version that is no number.
func (e edition) versionNumber() uint64 {
	number, _ := strconv.ParseUint(e.Version, 10, 64)
	return number
}

// raisedTo keeps the higher timestamp and the higher version.
func (e edition) raisedTo(next edition) edition {
	if next.Timestamp.After(e.Timestamp) {
		e.Timestamp = next.Timestamp
	}
	if next.versionNumber() > e.versionNumber() {
		e.Version = next.Version
	}
	return e
}

// isDated is false for a time in the future too, since one of the two clocks is wrong then.
func (e edition) isDated(now time.Time) bool {
	inTheFuture := model.Time{Wall: now}.ClockIsSet() && e.Timestamp.After(now.Add(clockSkew))
	return !e.Timestamp.IsZero() && !inTheFuture
}
