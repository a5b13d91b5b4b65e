package eve

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"

	"github.com/zedkube/zedkube/internal/host/filewatch"
	"github.com/zedkube/zedkube/internal/host/textfile"
	"github.com/zedkube/zedkube/internal/host/trust"
	"github.com/zedkube/zedkube/internal/model"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

const overrideSource = "eve-override"

// WatchOverride follows EVE's file that forces a drain status, until ctx ends.
// It deletes a file that is there at the start, and reports after its first scan
// and on each change: the content, or nil when there is none. With a problem, the
// status is the one from before, unless the file is refused. A file that says
// StateComplete is reported once and then deleted, and that deletion is not reported.
func WatchOverride(ctx context.Context, users trust.Users, path string, report func(*ds.NodeDrainStatus, *model.Problem)) error {
	o := override{users: users, path: path, report: report}
	o.remove()
	return filewatch.Watch(ctx, []string{path}, o.scan)
}

type override struct {
	users  trust.Users
	path   string
	report func(*ds.NodeDrainStatus, *model.Problem)

	reported bool
	status   ds.NodeDrainStatus // zero for none, since RequestedBy is at least 1
	problem  model.Problem      // zero for none

	stale     fs.FileInfo // a file that could not be deleted, and is ignored
	deleteErr error
}

func (o *override) scan() {
	if current, err := os.Lstat(o.path); err == nil && os.SameFile(current, o.stale) && current.ModTime().Equal(o.stale.ModTime()) {
		o.set(ds.NodeDrainStatus{}, fmt.Errorf("is out of date and ignored, but cannot be deleted: %w", o.deleteErr))
		return
	}
	o.stale = nil
	status, err := o.read()
	switch {
	case absent(err):
		o.set(ds.NodeDrainStatus{}, nil)
	case isRefusal(err):
		o.set(ds.NodeDrainStatus{}, err)
	case err != nil:
		o.set(o.status, err)
	default:
		o.set(status, nil)
		if status.Status == ds.StateComplete {
			o.status = ds.NodeDrainStatus{}
			o.remove()
		}
	}
}

func (o *override) remove() {
	err := syscall.Unlink(o.path)
	if err != nil && !absent(err) {
		o.stale, _ = os.Lstat(o.path) // if this fails, so does reading
		o.deleteErr = err
	}
}

// set reports the status and the error if they are the first, or differ from the last.
func (o *override) set(status ds.NodeDrainStatus, err error) {
	var p *model.Problem
	var current model.Problem
	if err != nil {
		current = fault{o.path, err}.problem(overrideSource)
		p = &current
	}
	if o.reported && status == o.status && current == o.problem {
		return
	}
	o.reported = true
	o.status = status
	o.problem = current
	if status == (ds.NodeDrainStatus{}) {
		o.report(nil, p)
	} else {
		o.report(&status, p)
	}
}

func (o *override) read() (status ds.NodeDrainStatus, err error) {
	data, err := o.users.Read(o.path, maxRequestSize)
	if err != nil {
		return status, err
	}
	status, err = textfile.JSON[ds.NodeDrainStatus](data)
	if err != nil {
		return status, err
	}
	// A misspelt key would read as 0, on which EVE goes ahead undrained.
	if status.Status <= ds.StateUnknown || status.Status > ds.StateComplete {
		return status, errors.New(`it needs a "Status" from 1 to 9`)
	}
	status.RequestedBy, err = requester(status.RequestedBy)
	return status, err
}
