// Package update moves a base OS update through its own states: it is staged
// while the node works, activated once the node is drained, and checked after the boot.
package update

import (
	"fmt"
	"strconv"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/phrase"
	"github.com/zedkube/zedkube/internal/plan/request"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Follow takes over the version that the controller wants.
func Follow(u *model.Update, device model.Device) {
	if u.Booted { // the last one is still being checked
		return
	}
	if device.Maintenance {
		u.Activate = false
		return
	}
	retried := u.State == model.UpdateFailed && device.Retry != u.Retry
	if device.OSVersion != u.Version || retried {
		*u = model.Update{Version: device.OSVersion, Round: u.Round + 1}
		if u.Version != "" {
			u.State = model.UpdateNew
		}
	}
	u.Retry = device.Retry
	u.Activate = device.Activate
}

// NoteBoot has the running version checked, if the boot may have changed it.
func NoteBoot(u *model.Update) {
	u.Booted = u.State == model.UpdateActivating || u.State == model.UpdateActivated
}

// IsStaging reports whether the update is not yet ready for a drain.
func IsStaging(u model.Update) bool {
	return u.State == model.UpdateNew || u.State == model.UpdateStaging
}

// Requests lists the update's request for a drain, if it has one.
func Requests(u model.Update) model.RequestList {
	installed := u.State == model.UpdateStaged || u.State == model.UpdateActivating || u.State == model.UpdateActivated
	switch {
	case u.Booted:
		return model.RequestList{Pending: true}
	case installed && u.Activate, u.State == model.UpdateFailed: // a failed one is spent, and is listed so that its failure stays
		return model.RequestList{Requests: []model.Request{requestOf(u)}}
	}
	return model.RequestList{}
}

func requestOf(u model.Update) model.Request {
	return model.Request{
		Source: request.ControllerPrefix + "update", List: request.UpdateList, ID: strconv.Itoa(u.Round),
		Operation: ds.Update, Detail: u.Version,
	}
}

// Cancel abandons an update that the status shows. One that is staged and waits
// for the controller to activate it disturbs nobody, and is kept.
func Cancel(record *model.Record) {
	dormant := record.Update.State == model.UpdateStaged && !record.Update.Activate
	if !dormant {
		Abandon(record)
	}
}

// Abandon gives up an update that is under way, until a new version or a retry.
func Abandon(record *model.Record) {
	u := &record.Update
	if u.Booted { // only the version that runs now can tell how it has ended
		return
	}
	fire(u, abandoned)
	if u.State == model.UpdateFailed && !request.IsSpent(record, requestOf(*u)) {
		record.Spent = append(record.Spent, requestOf(*u))
	}
}

// fail abandons the update, and tells why.
func (up Updater) fail(cause string) {
	record := up.Record
	u := record.Update
	message := phrase.Clip(fmt.Sprintf("the update to %s has failed, and waits for a new version or retry_update.counter: %s", u.Version, cause))
	record.Failure = &model.Failure{
		Failure:  ds.Failure{Reason: ds.ReasonUpdateFailed, Message: message, At: up.Now.Wall.UTC()},
		Requests: []model.Request{requestOf(u)},
		Cordoned: u.State == model.UpdateActivated,
	}
	Abandon(record)
	up.Queue.Announce(model.WarningEvent("UpdateFailed", message))
}
