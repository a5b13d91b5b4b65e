// Package update moves a base OS update through its own states: it is downloaded and
// staged while the node works, and activated once the node is drained. After the boot
// it is on trial, and is then confirmed or rolled back.
//
// A version is always that of the OS here. What package step calls the Version of a step, which
// tells one use of a command from the next, is a step ID.
package update

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/plan/request"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Follow takes over the version that the controller wants.
func Follow(u *model.Update, device model.Device, config model.Config) {
	if config.IgnoresDeviceImage {
		device.Image = model.Image{}
	}
	switch {
	case IsCarriedThrough(*u, config): // what the controller wants now is taken up afterwards
	case u.Operator.Source == "":
		followController(u, device)
	case !device.Maintenance && controllerTakesOver(*u, device):
		retried := device.OSVersion == u.Version && device.Retry != u.Retry
		begin(u, device.OSVersion)
		followController(u, device)
		u.Retried = retried
		u.MayOverwriteLastGood = retried
	case device.OSVersion == u.Version: // both want the same
		u.ControllerVersion = device.OSVersion
	}
}

// controllerTakesOver reports whether the controller has asked for something new since an operator's update began.
func controllerTakesOver(u model.Update, device model.Device) bool {
	newVersion := device.OSVersion != u.ControllerVersion
	if u.State != model.UpdateFailed {
		return newVersion && device.OSVersion != u.Version
	}
	return newVersion || device.Retry != u.Retry || device.Activate && !u.ControllerActivate
}

func followController(u *model.Update, device model.Device) {
	if device.Maintenance {
		u.Activate = false
		return
	}
	newVersion := device.OSVersion != u.Version
	retried := !newVersion && (device.Retry != u.Retry || correctsImage(*u, device.Image))
	if newVersion || (retried && u.State == model.UpdateFailed) {
		begin(u, device.OSVersion)
	}
	u.Retried = u.Retried || retried
	u.MayOverwriteLastGood = u.MayOverwriteLastGood || !newVersion && device.Retry != u.Retry
	u.Retry = device.Retry
	u.Activate = device.Activate
	if IsStaging(*u) && u.ImagePath == "" {
		u.Image = device.Image
	}
}

// correctsImage reports whether the controller has changed how to get the image whose download has failed.
func correctsImage(u model.Update, image model.Image) bool {
	downloadFailed := HasFailed(u) && lacksImage(u)
	old := u.Image
	isSame := slices.Equal(image.URLs, old.URLs) && image.SHA256 == old.SHA256 && image.MaxBytes == old.MaxBytes && image.Problem == old.Problem
	return downloadFailed && !isSame
}

func begin(u *model.Update, version string) {
	*u = model.Update{Version: version, Round: u.Round + 1, Retry: u.Retry}
	if version != "" {
		u.State = model.UpdateNew
	}
}

// Order begins an operator's update, in place of any that has not been activated. It returns why not, or "".
func Order(u *model.Update, r model.Request) (refusal string) {
	if IsActivated(*u) {
		return "too late: the update to " + u.Version + " has been activated"
	}
	earlier := *u
	if earlier.Operator.Source == "" {
		earlier.ControllerVersion = earlier.Version
		earlier.ControllerActivate = earlier.Activate
	}
	begin(u, r.Version)
	u.Operator = r
	u.Image = r.Image()
	u.ControllerVersion = earlier.ControllerVersion
	u.ControllerActivate = earlier.ControllerActivate
	u.Activate = true
	return ""
}

// HasFailed reports whether the update has ended in a failure, and not by a cancel.
func HasFailed(u model.Update) bool { return u.State == model.UpdateFailed && u.Cause != "" }

// Retry begins the same update again, for whoever has ordered it.
func Retry(u *model.Update) {
	failed := *u
	begin(u, failed.Version)
	u.Operator = failed.Operator
	u.Image = failed.Image
	u.Activate = failed.Activate
	u.ControllerVersion = failed.ControllerVersion
	u.ControllerActivate = failed.ControllerActivate
	u.MayOverwriteLastGood = failed.MayOverwriteLastGood
	u.Retried = true
}

// IsActivated reports whether the next boot may start the new version, or this one may have.
func IsActivated(u model.Update) bool {
	return u.State == model.UpdateActivating || u.State == model.UpdateActivated
}

// IsUnderWay reports whether the update has yet to end, and waits for nobody to activate it.
func IsUnderWay(u model.Update) bool {
	return IsStaging(u) || IsActivated(u) || u.State == model.UpdateStaged && (u.Activate || u.Operator.Source != "")
}

// IsStaging reports whether the update is not yet ready for a drain.
func IsStaging(u model.Update) bool {
	return u.State == model.UpdateNew || u.State == model.UpdateStaging
}

// Requests lists the update's request for a drain, if it has one.
func Requests(u model.Update) model.RequestList {
	isDue := u.State == model.UpdateStaged && u.HaltedBy.Node == "" && u.Activate || IsActivated(u)
	switch {
	case u.Booted:
		return model.RequestList{Pending: true}
	case isDue, u.State == model.UpdateFailed: // a failed one is spent, and is listed so that its failure stays
		return model.RequestList{Requests: []model.Request{RequestOf(u)}}
	}
	return model.RequestList{}
}

// RequestOf is the request that the update makes once it is staged.
func RequestOf(u model.Update) model.Request {
	r := model.Request{
		Source: cmp.Or(u.Operator.Source, request.ControllerPrefix+"update"), List: request.UpdateList, ID: strconv.Itoa(u.Round),
		Operation: ds.Update, Detail: u.Version, Overrides: u.Operator.Overrides,
	}
	if u.Operator.Detail != "" {
		r.Detail += ": " + u.Operator.Detail
	}
	return r
}

// Cancel abandons an update that the status shows. One that is staged and waits
// for the controller to activate it disturbs nobody, and is kept.
func Cancel(record *model.Record) {
	if IsUnderWay(record.Update) {
		Abandon(record, "")
	}
}

// Abandon gives up an update that is under way, until a new version or a retry. The cause is empty for a cancel.
func Abandon(record *model.Record, cause string) {
	u := &record.Update
	if u.Booted { // only its trial can tell how it ends
		return
	}
	if u.State != model.UpdateFailed {
		u.Cause = cause
	}
	fire(u, abandoned)
	request.Spend(record, func(r model.Request) bool { return r.List == request.UpdateList })
	if u.State == model.UpdateFailed && !request.IsSpent(record, RequestOf(*u)) {
		record.Spent = append(record.Spent, RequestOf(*u))
	}
}

// fail abandons the update, and tells why.
func (up Updater) fail(cause string) {
	record := up.Record
	u := record.Update
	message := fmt.Sprintf("the update to %s has failed, and waits for a new version, retry_update.counter or zedkube retry: %s", u.Version, cause)
	switch {
	case u.Operator.Source != "":
		message = fmt.Sprintf("the update to %s has failed: %s", u.Version, cause)
	case lacksImage(u):
		message = fmt.Sprintf("the update to %s has failed, and waits for a corrected image, a new version, retry_update.counter or zedkube retry: %s", u.Version, cause)
	}
	up.report(message)
	record.Failure.Requests = []model.Request{RequestOf(u)}
	record.Failure.Cordoned = u.State == model.UpdateActivated
	Abandon(record, phrase.Clip(cause))
}

// report publishes a failure.
func (up Updater) report(message string) {
	message = phrase.Clip(message)
	up.Record.Failure = &model.Failure{Failure: ds.Failure{Reason: ds.ReasonUpdateFailed, Message: message, At: up.Clock.Now().Wall.UTC()}}
	up.Queue.Announce(model.WarningEvent("UpdateFailed", message))
}
