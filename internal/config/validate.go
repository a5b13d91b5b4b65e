package config

import (
	"cmp"
	"errors"
	"net/url"
	"strings"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/zedkube/zedkube/internal/config/window"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/updater"
)

// config checks every key, and completes those that depend on the file's place or on others.
func (c *checker) config(cfg *Config) {
	c.site(cfg.Site)
	c.name("node", cfg.Node, validation.IsDNS1123Subdomain)
	c.path("kubeconfig", &cfg.Kubeconfig)
	c.required("runDir", cfg.RunDir)
	c.watchedPath("runDir", &cfg.RunDir)
	c.requiredPath("stateDir", &cfg.StateDir)
	c.requiredPath("bootIDFile", &cfg.BootIDFile)

	c.users("trustedUsers", cfg.TrustedUsers)
	c.deviceConfig(&cfg.DeviceConfig)
	c.watchedPath("sentinelFile", &cfg.SentinelFile)
	c.watchedPath("eve.overrideFile", &cfg.EVE.OverrideFile)
	c.loopback("fleetLock.listen", cfg.FleetLock.Listen)
	c.requiredPath("guard.unitDir", &cfg.Guard.UnitDir)
	if address := cfg.Guard.BusAddress; address != "" && !strings.Contains(address, ":") {
		c.fail("guard.busAddress", "%s is not a D-Bus address, such as unix:path=/run/dbus/system_bus_socket", show(address))
	}

	for _, command := range cfg.Commands() {
		c.command(command.Key, command.Args)
	}
	c.update(&cfg.Update)
	c.atLeast("storage.minPeerCopies", cfg.Storage.MinPeerCopies, 1)
	c.oneOf("storage.lastCopy", &cfg.Storage.LastCopy, "wait", "copy", "allow")
	c.httpURL("storage.longhornURL", cfg.Storage.LonghornURL)
	for i, driver := range cfg.Storage.ExternalDrivers {
		c.requiredName(index("storage.externalDrivers", i), strings.ToLower(driver), validation.IsDNS1123Subdomain) // a driver's name may have capitals
	}
	c.turns(&cfg.Turns)
	c.windows(cfg.Windows)
	c.freezes(cfg.Freezes)
	c.holds(cfg.Holds)
	c.atLeast("rebootLimit.count", cfg.RebootLimit.Count, 1)
	c.rollouts(cfg.Rollouts)
	c.images(&cfg.Images)

	c.address("metrics.listen", cfg.Metrics.Listen)
	for i, address := range cfg.Notify.URLs {
		c.url(index("notify.urls", i), address)
	}
	c.watchedPath("notify.urlFile", &cfg.Notify.URLFile)
	c.oneOf("notify.severity", (*string)(&cfg.Notify.Severity), "progress", "info", "warning", "critical")
	c.oneOf("log.level", &cfg.Log.Level, "trace", "debug", "info", "warn", "warning", "error")
	c.oneOf("log.format", &cfg.Log.Format, "text", "json")
}

// site keeps the name fit for the title of a notification.
func (c *checker) site(name string) {
	const limit = 63
	if phrase.Line(name) != name || utf8.RuneCountInString(name) > limit {
		c.fail("site", "%s must be one line of at most %d characters", show(name), limit)
	}
}

func (c *checker) turns(t *Turns) {
	c.requiredName("turns.namespace", t.Namespace, validation.IsDNS1123Label)
	names := map[string]string{}
	for i := range t.Quorums {
		q := &t.Quorums[i]
		key := index("turns.quorums", i)
		c.required(key+".selector", q.Selector)
		c.selector(key+".selector", q.Selector)
		q.Name = cmp.Or(q.Name, q.Selector)
		c.unique(key+".name", q.Name, names)
	}
	if k := t.Kured; k.DaemonSet != "" {
		c.name("turns.kured.daemonSet", k.DaemonSet, validation.IsDNS1123Subdomain)
		c.requiredName("turns.kured.namespace", k.Namespace, validation.IsDNS1123Label)
		c.requiredName("turns.kured.annotation", k.Annotation, validation.IsQualifiedName)
	}
}

func (c *checker) windows(windows []Window) {
	for i, w := range windows {
		key := index("windows", i)
		if (w.Start == "") != (w.End == "") {
			c.fail(key, "give both start and end, or neither for the whole day")
		}
		if len(w.Days) == 0 && (w.Days != nil || c.lines[key+".days"] > 0) {
			c.fail(key+".days", "it lists no day; leave it out to mean every day")
		}
		_, err := w.parse()
		if bad, ok := errors.AsType[*window.Error](err); ok {
			c.fail(join(key, bad.Field), "%v", bad.Err)
		}
	}
}

func (c *checker) freezes(freezes []Freeze) {
	for i, f := range freezes {
		_, err := f.parse()
		if bad, ok := errors.AsType[*window.Error](err); ok {
			c.fail(join(index("freezes", i), bad.Field), "%v", bad.Err)
		}
	}
}

func (c *checker) holds(h Holds) {
	for i, selector := range h.PodSelectors {
		key := index("holds.podSelectors", i)
		c.required(key, selector) // an empty one would match every pod, for ever
		c.selector(key, selector)
	}
	c.httpURL("holds.prometheus.url", h.Prometheus.URL)
	c.regexp("holds.prometheus.ignore", h.Prometheus.Ignore)
	c.regexp("holds.prometheus.only", h.Prometheus.Only)
}

func (c *checker) rollouts(rollouts []Rollout) {
	daemonSets := map[string]string{}
	stateLabels := map[string]string{}
	for i := range rollouts {
		r := &rollouts[i]
		key := index("rollouts", i)
		c.requiredName(key+".namespace", r.Namespace, validation.IsDNS1123Label)
		c.requiredName(key+".daemonSet", r.DaemonSet, validation.IsDNS1123Subdomain)
		c.unique(key+".daemonSet", r.Namespace+"/"+r.DaemonSet, daemonSets)
		c.selector(key+".podSelector", r.PodSelector)
		c.atLeast(key+".maxParallel", r.MaxParallel, 0)
		c.name(key+".skipLabel", r.SkipLabel, validation.IsQualifiedName)
		r.StateLabel = cmp.Or(r.StateLabel, stateLabelPrefix+r.DaemonSet)
		c.name(key+".stateLabel", r.StateLabel, validation.IsQualifiedName)
		c.unique(key+".stateLabel", r.StateLabel, stateLabels)
	}
}

func (c *checker) deviceConfig(d *DeviceConfig) {
	if d.File != "" && d.URL != "" {
		c.fail("deviceConfig.url", "give file or url, not both")
	}
	if c.httpURL("deviceConfig.url", d.URL) == "http" && !d.AllowHTTP {
		c.fail("deviceConfig.url", "over http:// anyone on the way can order a reboot; use https://, or set allowHTTP: true")
	}
	if d.CertFile != "" && d.KeyFile == "" {
		c.fail("deviceConfig.certFile", "needs keyFile too")
	}
	if d.KeyFile != "" && d.CertFile == "" {
		c.fail("deviceConfig.keyFile", "needs certFile too")
	}
	c.watchedPath("deviceConfig.file", &d.File)
	c.path("deviceConfig.caFile", &d.CAFile)
	c.path("deviceConfig.certFile", &d.CertFile)
	c.path("deviceConfig.keyFile", &d.KeyFile)
	c.path("deviceConfig.tokenFile", &d.TokenFile)
	c.controller(&d.Controller)
	c.controllerAlone(*d)
}

func (c *checker) controller(ctl *Controller) {
	const key = "deviceConfig.controller."
	c.path(key+"rootFile", &ctl.RootFile)
	c.path(key+"onboardCertFile", &ctl.OnboardCertFile)
	c.path(key+"onboardKeyFile", &ctl.OnboardKeyFile)
	c.requiredPath(key+"serialFile", &ctl.SerialFile)
	if ctl.URL == "" {
		return
	}
	if u := c.url(key+"url", ctl.URL); u != nil && !isPlainHTTPS(u) {
		c.fail(key+"url", "must be https://HOST or https://HOST:PORT, with no user, path or query")
	}
	if ctl.RootFile == "" {
		c.fail(key+"url", "needs rootFile too, to check the controller's signatures")
	}
	if ctl.OnboardCertFile != "" && ctl.OnboardKeyFile == "" {
		c.fail(key+"onboardCertFile", "needs onboardKeyFile too")
	}
	if ctl.OnboardKeyFile != "" && ctl.OnboardCertFile == "" {
		c.fail(key+"onboardKeyFile", "needs onboardCertFile too")
	}
}

func isPlainHTTPS(u *url.URL) bool {
	return u.Hostname() != "" && strings.TrimSuffix(u.String(), "/") == "https://"+u.Host
}

// controllerAlone refuses the keys that would have no effect beside a controller.
func (c *checker) controllerAlone(d DeviceConfig) {
	switch {
	case d.Controller.URL == "":
	case d.File != "" || d.URL != "":
		c.fail("deviceConfig.controller.url", "give only one of file, url and controller.url")
	case d.CertFile != "" || d.TokenFile != "":
		c.fail("deviceConfig.controller.url", "certFile and tokenFile serve only url; a controller knows the node by its device key")
	}
}

func (c *checker) update(u *Update) {
	if u.Updater != "" {
		c.oneOf("update.updater", &u.Updater, updater.Names()...)
	}
	c.command("update.command", u.Command)
	c.command("update.raucCommand", u.RAUCCommand)
}

func (c *checker) images(images *Images) {
	for i := range images.Sources {
		c.imageSource(index("images.sources", i), &images.Sources[i])
	}
	c.path("images.caFile", &images.CAFile)
	if percent := images.KeepFreePercent; percent < 0 || percent > 99 {
		c.fail("images.keepFreePercent", "must be from 0 to 99, not %d", percent)
	}
}

// imageSource refuses the parts of a URL that would look like a rule, and be none.
func (c *checker) imageSource(key string, source *ImageSource) {
	c.path(key+".credentialsFile", &source.CredentialsFile)
	if c.lines[key+".url"] > 0 || source.CredentialsFile != "" {
		key += ".url"
	}
	c.required(key, source.URL)
	c.httpURL(key, source.URL)
	u, err := url.Parse(source.URL)
	switch {
	case err != nil: // httpURL has reported it
	case u.User != nil || u.RawQuery != "" || u.Fragment != "":
		c.fail(key, "give only the scheme, host and path; a password or a token belongs in the source's credentialsFile")
	case strings.Contains(source.URL, "*"):
		c.fail(key, "* is not a wildcard; name each host, and end the path at the folder that holds the images")
	case source.CredentialsFile != "" && u.Scheme != "https":
		c.fail(key, "a source with a credentialsFile must start with https://, or the network would see the credentials")
	}
}
