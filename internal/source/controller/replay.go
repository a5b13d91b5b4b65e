package controller

import (
	"fmt"
	"strconv"
	"time"

	"github.com/zedkube/zedkube/internal/model"
)

// clockSkew is how far the controller's clock may be ahead of the node's.
const clockSkew = 5 * time.Minute

// enrolment is what keeps a signed answer from counting twice, or on another
// node. No answer has a nonce, so its signature is good for ever and anywhere.
type enrolment struct {
	URL    string  `json:"url"`
	UUID   string  `json:"uuid"`
	Newest edition `json:"newest,omitzero"` // of the configs that have been accepted
}

// edition places a config among those of one device. A controller need not set any of it.
type edition struct {
	Timestamp time.Time `json:"timestamp,omitzero"`
	Epoch     int64     `json:"epoch,omitempty"`   // rises when the controller is restored
	Version   string    `json:"version,omitempty"` // id.version, which Adam counts up; it sets no timestamp
}

// checkFollows fails if e may be older than the newest edition that has been accepted.
func (e edition) checkFollows(newest edition, now time.Time) error {
	if e.isDated(now) && newest.isDated(now) && !e.Timestamp.Equal(newest.Timestamp) {
		if e.Timestamp.Before(newest.Timestamp) {
			return replayed("config_timestamp", e.Timestamp.Format(time.RFC3339Nano), newest.Timestamp.Format(time.RFC3339Nano))
		}
		return nil
	}
	version, _ := strconv.ParseUint(e.Version, 10, 64) // one that is no number counts as 0
	newestVersion, _ := strconv.ParseUint(newest.Version, 10, 64)
	switch {
	case e.Epoch > newest.Epoch:
		return nil
	case e.Epoch < newest.Epoch:
		return replayed("controller_epoch", strconv.FormatInt(e.Epoch, 10), strconv.FormatInt(newest.Epoch, 10))
	case version > newestVersion:
		return nil
	case version < newestVersion:
		return replayed("id.version", fmt.Sprintf("%.20q", e.Version), fmt.Sprintf("%.20q", newest.Version))
	case e.Timestamp.IsZero() && !newest.Timestamp.IsZero():
		return replayed("config_timestamp", "(none)", newest.Timestamp.Format(time.RFC3339Nano))
	}
	return nil
}

// isDated is false for a time in the future too, which would make every later config look old.
func (e edition) isDated(now time.Time) bool {
	inTheFuture := model.Time{Wall: now}.ClockIsSet() && e.Timestamp.After(now.Add(clockSkew))
	return !e.Timestamp.IsZero() && !inTheFuture
}

func replayed(field, value, newest string) error {
	return fmt.Errorf("refused as a replay: its %s %s is older than %s, which has been accepted", field, value, newest)
}
