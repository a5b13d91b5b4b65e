package config

import (
	"cmp"
	"errors"
	"strings"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/zedkube/zedkube/internal/config/window"
	"github.com/zedkube/zedkube/internal/report/plain"
)

// config checks every key, and completes those that depend on the file's place or on others.
func (c *checker) config(cfg *Config) {
	c.site(cfg.Site)
	c.name("node", cfg.Node, validation.IsDNS1123Subdomain)
	c.path("kubeconfig", &cfg.Kubeconfig)
	c.requiredPath("runDir", &cfg.RunDir)
	c.requiredPath("stateDir", &cfg.StateDir)
	c.requiredPath("bootIDFile", &cfg.BootIDFile)

	c.users("trustedUsers", cfg.TrustedUsers)
	c.deviceConfig(&cfg.DeviceConfig)
	c.path("sentinelFile", &cfg.SentinelFile)
	c.command("sentinelCommand", cfg.SentinelCommand)
	c.path("eve.overrideFile", &cfg.EVE.OverrideFile)
	c.loopback("fleetLock.listen", cfg.FleetLock.Listen)
	c.requiredPath("guard.unitDir", &cfg.Guard.UnitDir)
	if address := cfg.Guard.BusAddress; address != "" && !strings.Contains(address, ":") {
		c.fail("guard.busAddress", "%s is not a D-Bus address, such as unix:path=/run/dbus/system_bus_socket", show(address))
	}

	c.command("actions.reboot", cfg.Actions.Reboot)
	c.command("actions.shutdown", cfg.Actions.Shutdown)
	c.command("actions.osVersion", cfg.Actions.OSVersion)
	c.command("actions.stageUpdate", cfg.Actions.StageUpdate)
	c.command("actions.activateUpdate", cfg.Actions.ActivateUpdate)
	c.command("actions.deactivateUpdate", cfg.Actions.DeactivateUpdate)
	c.command("actions.confirmUpdate", cfg.Actions.ConfirmUpdate)
	c.command("actions.rollbackUpdate", cfg.Actions.RollbackUpdate)
	c.update(&cfg.Update)
	c.command("hooks.beforeDrain.command", cfg.Hooks.BeforeDrain.Command)
	c.command("hooks.beforeAction.command", cfg.Hooks.BeforeAction.Command)
	c.command("hooks.afterBoot.command", cfg.Hooks.AfterBoot.Command)

	c.atLeast("storage.minPeerCopies", cfg.Storage.MinPeerCopies, 1)
	c.oneOf("storage.lastCopy", &cfg.Storage.LastCopy, "wait", "copy", "allow")
	c.httpURL("storage.longhornURL", cfg.Storage.LonghornURL)
	c.turns(&cfg.Turns)
	c.windows(cfg.Windows)
	c.holds(cfg.Holds)
	c.atLeast("rebootLimit.count", cfg.RebootLimit.Count, 1)
	c.rollouts(cfg.Rollouts)
	c.images(&cfg.Images)

	c.address("metrics.listen", cfg.Metrics.Listen)
	for i, address := range cfg.Notify.URLs {
		c.url(index("notify.urls", i), address)
	}
	c.path("notify.urlFile", &cfg.Notify.URLFile)
	c.oneOf("log.level", &cfg.Log.Level, "trace", "debug", "info", "warn", "warning", "error")
	c.oneOf("log.format", &cfg.Log.Format, "text", "json")
}

// site keeps the name fit for the title of a notification.
func (c *checker) site(name string) {
	const limit = 63
	if plain.Line(name) != name || utf8.RuneCountInString(name) > limit {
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
		if len(w.Days) == 0 && (w.Days != nil || c.keys.line(key+".days") > 0) {
			c.fail(key+".days", "it lists no day; leave it out to mean every day")
		}
		_, err := w.parse()
		if bad, ok := errors.AsType[*window.Error](err); ok {
			c.fail(join(key, bad.Field), "%v", bad.Err)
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
