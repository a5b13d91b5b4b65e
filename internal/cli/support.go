package cli

// The commands that examine an installation: doctor and support-bundle.

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
	"time"

	"github.com/zedkube/zedkube/internal/cli/doctor"
	"github.com/zedkube/zedkube/internal/cli/redact"
	"github.com/zedkube/zedkube/internal/cli/render"
	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/host"
	"github.com/zedkube/zedkube/internal/host/textfile"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/report/notify"
	"github.com/zedkube/zedkube/internal/site"
	"github.com/zedkube/zedkube/internal/source/control"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

const (
	maxLogSize    = 256 << 20
	maxLogEntries = 5000
)

// Doctor checks this host's installation, or the chosen nodes' from afar. It returns ErrChecksFailed after a report with a failure.
func (a *App) Doctor(ctx context.Context, target site.Target) error {
	target, err := a.siteTarget(target)
	if err != nil {
		return err
	}
	var s *site.Site
	if !target.IsThisHost() {
		if s, err = a.openSite(ctx, target); err != nil {
			return err
		}
	}
	report := a.examine(ctx, s, doctor.Options{})
	if err := printResult(a, report, render.Doctor); err != nil {
		return err
	}
	if !report.OK {
		return ErrChecksFailed
	}
	return nil
}

// examine checks the site, or this host if that is nil.
func (a *App) examine(ctx context.Context, s *site.Site, options doctor.Options) doctor.Report {
	options.ConfigFile, options.Kubeconfig = a.ConfigFile, a.Kubeconfig
	if s == nil { // a mistake in the file and a failed login are among the report's findings
		cfg, running, mistake := a.runningConfig(ctx)
		if running {
			options.Running = &cfg
		}
		if mistake == nil {
			_, _ = a.Session.Connect(ctx, cfg.Kubeconfig, "")
		}
	}
	ctx, cancel := context.WithTimeout(ctx, site.RequestTimeout)
	defer cancel()
	if s == nil {
		return doctor.Examine(ctx, options)
	}
	return doctor.ExamineSite(ctx, s)
}

// BundleOptions are the flags of support-bundle.
type BundleOptions struct {
	Target site.Target
	// Log is a file of the agent's log, - for standard input, or empty.
	Log string
}

// bundle is what support-bundle prints. Missing says why a part is not there.
type bundle struct {
	Version string    `json:"version"`
	Time    time.Time `json:"time"`
	Missing []string  `json:"missing,omitempty"`

	Doctor  *doctor.Report           `json:"doctor,omitempty"`
	Site    *site.Status             `json:"site,omitempty"`
	Reports map[string]*model.Report `json:"reports,omitempty"`

	Config  *config.Public  `json:"config,omitempty"`
	Status  *ds.DrainStatus `json:"status,omitempty"`
	Record  *model.Record   `json:"record,omitempty"`
	History []model.Summary `json:"history,omitempty"`

	Log           []redact.Entry `json:"log,omitempty"`
	OtherLogLines int            `json:"otherLogLines,omitempty"`
}

// found notes the error, if there is one.
func (b *bundle) found(part string, err error) bool {
	if err != nil {
		b.Missing = append(b.Missing, part+": "+err.Error())
	}
	return err == nil
}

// SupportBundle prints what someone needs to help with this host or a site, and no secret.
// On a host it leaves out what cannot be read, since that is when a bundle is asked for.
func (a *App) SupportBundle(ctx context.Context, options BundleOptions) error {
	target, err := a.siteTarget(options.Target)
	switch {
	case err != nil:
		return err
	case options.Log != "" && !target.IsThisHost():
		return UsageError("--log needs the command to run on that agent's node, where it knows which secrets to take out")
	}
	b := bundle{Version: a.BuildVersion, Time: time.Now()}
	if options.Log != "" {
		text, err := a.readLog(options.Log)
		if err != nil {
			return err
		}
		b.Log, b.OtherLogLines = redact.Log(text)
		b.Log = model.Last(b.Log, maxLogEntries)
	}
	chosen := config.Choose(a.ConfigFile, notify.Check)
	var secrets redact.Secrets
	secrets.AddConfig(chosen.Config)
	cfg, running, _ := a.runningConfig(ctx)
	if !running {
		cfg = chosen.Config
	}
	secrets.AddConfig(cfg)
	cfg.Kubeconfig = cmp.Or(a.Kubeconfig, cfg.Kubeconfig)

	nodes := target
	nodes.All = target.All || target.IsThisHost()
	s, err := a.connect(ctx, cfg, a.context(), nodes)
	secrets.AddKubeconfig(a.Session.Parsed())
	if err == nil {
		err = b.addSite(ctx, s)
	}
	switch {
	case target.IsThisHost():
		b.found("site", err)
		b.Doctor = new(a.examine(ctx, nil, doctor.Options{LeavesHost: true}))
		b.addHost(ctx, cfg, chosen)
	case err != nil:
		return err
	default:
		b.Doctor = new(a.examine(ctx, s, doctor.Options{LeavesHost: true}))
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	document, err := json.Marshal(b)
	if err == nil {
		document, err = secrets.JSON(document)
	}
	if err != nil {
		return err
	}
	return printResult(a, json.RawMessage(document), nil)
}

func (a *App) readLog(path string) (string, error) {
	in := a.In
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return "", err
		}
		defer func() { _ = file.Close() }()
		in = file
	}
	data, err := textfile.ReadAll(in, maxLogSize)
	if err == nil {
		data, err = textfile.Decode(data)
	}
	return string(data), err
}

func (b *bundle) addSite(ctx context.Context, s *site.Site) error {
	status, err := site.ReadStatus(ctx, s)
	if err == nil {
		b.Site = &status
	}
	b.Reports = map[string]*model.Report{}
	for _, agent := range s.Chosen {
		b.Reports[agent.Node.Name] = agent.Report
	}
	return err
}

func (b *bundle) addHost(ctx context.Context, cfg config.Config, chosen config.Choice) {
	b.Config = new(cfg.Public())
	b.Config.Mistake = chosen.File.Describe(chosen.Mistake)
	if !chosen.HasFolders() {
		return
	}
	if status, err := control.Status(ctx, cfg.RunDir); b.found("agent", err) {
		b.Status = &status
	} else if last, found := readPublished(cfg.RunDir); found {
		b.Status = &last.DrainStatus
	}
	if record, err := host.LoadRecord(cfg.StateDir); b.found("record", err) {
		b.Record = &record
	}
	if history, err := host.ReadHistory(cfg.StateDir); b.found("history", err) {
		b.History = history
	}
}
