package request

import (
	"slices"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Spend removes requests from the record, in such a way that their lists do not
// bring them back. It returns them.
func Spend(record *model.Record, which func(model.Request) bool) (spent []model.Request) {
	for _, r := range record.Requests {
		if !which(r) {
			continue
		}
		spent = append(spent, r)
		if r.List != "" {
			record.Spent = append(record.Spent, r)
		}
	}
	record.Requests = slices.DeleteFunc(record.Requests, which)
	return spent
}

// Revive forgets that a request has ended, so that its list makes it again.
func Revive(record *model.Record, r model.Request) {
	record.Spent = slices.DeleteFunc(record.Spent, sameRequest(r))
	clearFailure(record, sameRequest(r))
}

// AskAgain makes a request again that has failed.
func (in *Intake) AskAgain(r model.Request) {
	Revive(in.Record, r)
	if r.List == "" {
		in.add(r)
	}
}

// FailureOf returns the failure that has ended the request, or nil.
func FailureOf(record *model.Record, r model.Request) *model.Failure {
	if record.Failure == nil || !Set(record.Failure.Requests).Any(sameRequest(r)) {
		return nil
	}
	return record.Failure
}

// Find returns the recorded request of that source.
func Find(record *model.Record, source string) (r model.Request, found bool) {
	i := slices.IndexFunc(record.Requests, sameSource(model.Request{Source: source}))
	if i < 0 {
		return model.Request{}, false
	}
	return record.Requests[i], true
}

// IsSpent reports whether the request has been dealt with.
func IsSpent(record *model.Record, r model.Request) bool {
	return Set(record.Spent).Any(sameRequest(r))
}

// SpendOnBoot ends the requests with a boot, whoever caused it, so that one
// request is at most one reboot. Only a maintenance or a retirement goes on, and those that are kept.
func SpendOnBoot(record *model.Record, kept []model.Request) {
	// A boot neither installs a staged version nor replaces a driver's pod: those lists ask again.
	asksAgain := func(r model.Request) bool { return r.List == UpdateList || r.List == RolloutList }
	record.Requests = slices.DeleteFunc(record.Requests, asksAgain)
	record.Requests = slices.DeleteFunc(record.Requests, func(r model.Request) bool { return Set(kept).Any(sameRequest(r)) })
	Spend(record, func(r model.Request) bool { return r.Purpose == "" })
	record.Requests = append(record.Requests, kept...)
}

// Fail spends requests, and keeps the cause in the record until they are withdrawn or made again.
func Fail(record *model.Record, which func(model.Request) bool, cause ds.Failure) {
	cause.Message = phrase.Clip(cause.Message)
	failed := Spend(record, which)
	if record.Failure != nil { // its requesters have not withdrawn, and go on hearing of a failure
		failed = append(failed, record.Failure.Requests...)
	}
	wasCordoned := record.Op != nil && (record.Op.Cordoned || record.Op.Stall.Count > 0)
	record.Failure = &model.Failure{Failure: cause, Requests: failed, Cordoned: wasCordoned}
}
