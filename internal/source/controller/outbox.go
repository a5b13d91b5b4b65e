package controller

import (
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/zedkube/zedkube/internal/host"
	"github.com/zedkube/zedkube/internal/host/filewatch"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/source/controller/apipb"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// maxWaiting bounds the queue. Each report is whole, so dropping the oldest loses only history.
const maxWaiting = 32

// Outbox holds the reports that the controller has yet to get. The agent's loop fills it, and Watch empties it.
type Outbox struct {
	folder  folder
	changed filewatch.Signal // wakes Watch

	mu      sync.Mutex // guards the rest
	watched bool       // a controller is configured
	boot    boot
	saved   boot      // as on the disk
	latest  *report   // nil before the first status
	waiting []*report // the oldest first
}

// report is what describe has returned, and when. It is never changed.
type report struct {
	infos     []*apipb.Info
	at        time.Time
	versioned bool // the running version has been read
}

// NewOutbox reads what an earlier agent has noted about the boot.
func NewOutbox(stateDir string) *Outbox {
	f := folderIn(stateDir)
	noted, _ := load[boot](f.path(bootFile)) // without it the boots are counted from 0 again
	return &Outbox{folder: f, changed: filewatch.NewSignal(), saved: noted, boot: noted}
}

// Observe queues a report if a status, or the config that it was decided on, changes what the controller should know.
// It must be called before the decision's steps are taken, since it notes on the disk why the node may boot next.
func (o *Outbox) Observe(bootID string, status ds.DrainStatus, device model.Device) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.boot = o.boot.after(bootID, status, device)
	o.saveBootLocked()

	next := &report{infos: describe(status, device, o.boot), at: time.Now(), versioned: osOf(status).Running != ""}
	if o.latest != nil && slices.EqualFunc(next.infos, o.latest.infos, sameInfo) {
		return
	}
	o.latest = next
	if next.versioned {
		o.waiting = slices.DeleteFunc(o.waiting, func(r *report) bool { return !r.versioned })
	}
	if n := len(o.waiting); n > 0 && next.addsOnlyProgressTo(o.waiting[n-1]) {
		o.waiting = o.waiting[:n-1]
	}
	o.waiting = append(model.Last(o.waiting, maxWaiting-1), next)
	o.changed.Raise()
}

// setWatched keeps only the latest report, since the others were not meant for a controller that is configured later.
func (o *Outbox) setWatched(watched bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.watched = watched
	o.waiting = model.Last(o.waiting, 1)
	o.saveBootLocked()
}

// saveBootLocked tries again with the next status if it fails. The status already tells of a stateDir that cannot be written.
func (o *Outbox) saveBootLocked() {
	if o.watched && o.boot != o.saved && save(o.folder.path(bootFile), o.boot) == nil {
		o.saved = o.boot
	}
}

// oldest returns the latest report if none waits, and nil before the first.
func (o *Outbox) oldest() (oldest *report, waiting int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.waiting) == 0 {
		return o.latest, 0
	}
	return o.waiting[0], len(o.waiting)
}

func (o *Outbox) remove(sent *report) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.waiting = slices.DeleteFunc(o.waiting, func(r *report) bool { return r == sent })
}

func sameInfo(a, b *apipb.Info) bool { return proto.Equal(a, b) }

// addsOnlyProgressTo reports whether the two differ at most in percentages, and in the words of a blocker.
func (r *report) addsOnlyProgressTo(earlier *report) bool {
	return earlier != nil && slices.EqualFunc(r.infos, earlier.infos, func(a, b *apipb.Info) bool {
		return sameInfo(withoutProgress(a), withoutProgress(b))
	})
}

func withoutProgress(info *apipb.Info) *apipb.Info {
	info = proto.CloneOf(info)
	if info.ContentTree != nil {
		info.ContentTree.Percent = 0
	}
	for _, s := range info.Device.GetSoftware() {
		s.DownloadPercent, s.StepPercent, s.StepText = 0, 0, ""
		if s.Error.GetSeverity() == apipb.ErrorInfo_WARNING {
			s.Error.Text = ""
		}
	}
	return info
}

// stamped returns a copy of a report's message with its times.
func stamped(info *apipb.Info, at time.Time) *apipb.Info {
	info = proto.CloneOf(info)
	info.At = timestamp(at)
	faults := []*apipb.ErrorInfo{info.ContentTree.GetError()}
	if d := info.Device; d != nil {
		d.BootTime = timestamp(time.Now().Add(-host.Uptime()).Round(time.Second))
		d.LastRebootTime = d.BootTime
		for _, s := range d.Software {
			faults = append(faults, s.Error)
		}
	}
	for _, fault := range faults {
		if fault != nil {
			fault.At = info.At
		}
	}
	return info
}

func timestamp(t time.Time) *apipb.Timestamp {
	return &apipb.Timestamp{Seconds: t.Unix(), Nanos: int32(t.Nanosecond())}
}
