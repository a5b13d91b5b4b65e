// Package config reads and checks the agent's YAML configuration.
package config

import (
	"time"

	"github.com/zedkube/zedkube/internal/model"
)

// Config is the whole configuration. Default gives the value of every key.
// The reference is generated from the fields' comments, so they are written for operators.
type Config struct {
	// The site's name, such as `plant-7`. Notifications and `zedkube status` show it.
	Site string `yaml:"site"`
	// The Node's name. Without it: `$NODE_NAME`, else the Node labelled `node-uuid=<device UUID>`, else the host name.
	Node string `yaml:"node"`
	// Without it, zedkube tries `$KUBECONFIG`, the pod's service account, `/etc/zedkube/kubeconfig`, the files of k3s, RKE2 and EVE,
	// `~/.kube/config`, then kubeadm's `/etc/kubernetes/admin.conf`.
	Kubeconfig string `yaml:"kubeconfig"`
	// The pubsub root, for requests and the status. It must be empty after a boot.
	RunDir string `yaml:"runDir"`
	// Holds the durable record. It must survive a boot.
	StateDir string `yaml:"stateDir"`
	// Tells a boot from a restart of the agent.
	BootIDFile string `yaml:"bootIDFile"`

	// The users, by name or numeric ID, whose requests on the node count besides root's and the agent's own. In a pod, give IDs.
	TrustedUsers []User `yaml:"trustedUsers"`
	// Where the controller's device config comes from: a file, a URL, or the controller itself.
	DeviceConfig DeviceConfig `yaml:"deviceConfig"`
	// Reboot when this file exists. One that outlives its reboot orders no second.
	SentinelFile string `yaml:"sentinelFile"`
	// Reboot when this command exits with 0. Exit 1 means no. Anything else is an error, which orders nothing.
	SentinelCommand []string `yaml:"sentinelCommand"`
	// How often `sentinelCommand` runs.
	SentinelInterval Duration `yaml:"sentinelInterval"`
	// What matters only on an EVE device.
	EVE EVE `yaml:"eve"`
	// Serves FleetLock to Zincati. The address must be a loopback one, such as `127.0.0.1:8080`.
	FleetLock Listener `yaml:"fleetLock"`
	// Refuses local reboots of a node that is not drained.
	Guard Guard `yaml:"guard"`

	// The commands that reboot, power off and update the host.
	Actions Actions `yaml:"actions"`
	// The site's own commands around an operation.
	Hooks Hooks `yaml:"hooks"`
	// The limits of a drain.
	Drain Drain `yaml:"drain"`
	// How a new version is installed and tried.
	Update Update `yaml:"update"`
	// What a drain needs of the volumes.
	Storage Storage `yaml:"storage"`
	// How many nodes may be away at once, and which.
	Turns Turns `yaml:"turns"`
	// When a drain may run. Without windows, any time will do. Windows that overlap or adjoin count as one.
	//
	//	windows:
	//	  - {days: [sat, sun], start: "22:00", end: "04:00", timeZone: Europe/Berlin}
	//	  - {days: [2nd tue, last fri]}
	//
	// Times are those of the wall clock. A time that daylight saving skips counts as the moment of the change, so a window that lies wholly in
	// the skipped hour does not open that day. A time that comes twice counts the first time. The status gives the next opening in the zone of
	// its window.
	Windows []Window `yaml:"windows"`
	// No window opens during a freeze, and a node without windows waits too. `--skip-window` passes a freeze, but not a pause.
	//
	//	freezes:
	//	  - {from: 2027-12-20, to: 2028-01-02, timeZone: Europe/Berlin, reason: year-end trade}
	//
	// A node is frozen while its own clock or the API server's is in a freeze, and while its own is not set. The reason in the status is
	// `WindowClosed`, with the first time that is in a window and in no freeze. A freeze that is over may stay in the file.
	Freezes []Freeze `yaml:"freezes"`
	// What else keeps a drain from starting.
	Holds Holds `yaml:"holds"`
	// Keeps any source from causing a loop of reboots.
	RebootLimit RebootLimit `yaml:"rebootLimit"`
	// The OnDelete DaemonSets whose outdated pods a driver rollout restarts, and how.
	Rollouts []Rollout `yaml:"rollouts"`
	// From where, and how, a node downloads an update's image.
	Images Images `yaml:"images"`

	// Serves metrics and health checks, on an address such as `:9477`.
	Metrics Listener `yaml:"metrics"`
	// Where notifications go.
	Notify Notify `yaml:"notify"`
	// The agent's log, on standard error.
	Log Log `yaml:"log"`
}

// EVE holds what only matters on an EVE device.
type EVE struct {
	// EVE's file for forcing a `NodeDrainStatus` in tests.
	OverrideFile string `yaml:"overrideFile"`
}

// Listener is a TCP address to serve on. Empty means off.
type Listener struct {
	// The TCP address to serve on. Without it, nothing listens.
	Listen string `yaml:"listen"`
}

// Guard refuses local reboots of an undrained node.
type Guard struct {
	// Refuse `systemctl reboot` and `poweroff` on a node that is not drained.
	Enabled Bool `yaml:"enabled"`
	// The D-Bus address of logind and systemd, also for other programs' inhibitors. Without it, the system bus.
	BusAddress string `yaml:"busAddress"`
	// Where the guard puts its masks.
	UnitDir string `yaml:"unitDir"`
}

// Actions are argument lists, run without a shell.
type Actions struct {
	// Reboots the drained node.
	Reboot []string `yaml:"reboot"`
	// Powers it off. `[]` leaves it drained and on, as EVE's shutdown does.
	Shutdown []string `yaml:"shutdown"`
	// Prints the running version. Without it, the version is read from `/etc/os-version` or os-release.
	OSVersion []string `yaml:"osVersion"`
	// Installs `$ZEDKUBE_OS_VERSION` beside the running version, with the node still at work.
	StageUpdate []string `yaml:"stageUpdate"`
	// Makes `$ZEDKUBE_OS_VERSION` the next to boot. Runs after the drain, before the reboot.
	ActivateUpdate []string `yaml:"activateUpdate"`
	// Makes the running version the next to boot again, so that an update can be withdrawn.
	DeactivateUpdate []string `yaml:"deactivateUpdate"`
	// Keeps a version that has passed its trial.
	ConfirmUpdate []string `yaml:"confirmUpdate"`
	// Makes the previous version the next to boot, after a trial that has failed.
	RollbackUpdate []string `yaml:"rollbackUpdate"`
	// Bounds the reboot or shutdown command, and so does `drain.timeout`. A node that is still up this long after the command has succeeded
	// stays drained, and says so. It also bounds `osVersion`, `deactivateUpdate` and `confirmUpdate`.
	Timeout Duration `yaml:"timeout"`
	// Bounds `stageUpdate`, `activateUpdate` and `rollbackUpdate`. One that is killed, or finds RAUC busy, is tried again for this long.
	UpdateTimeout Duration `yaml:"updateTimeout"`
}

// Hooks are the site's own commands around an operation.
type Hooks struct {
	// Runs when the node has its turn, before the cordon.
	BeforeDrain Hook `yaml:"beforeDrain"`
	// Runs when the node is drained, before the action.
	BeforeAction Hook `yaml:"beforeAction"`
	// Runs when the node is Ready again, before the uncordon.
	AfterBoot Hook `yaml:"afterBoot"`
	// Runs after the uncordon, when a drain whose beforeDrain has started ends without a boot: on a cancel, a pause or
	// a failure, and at the end of a rollout or a maintenance. It is the place to undo beforeDrain, as afterBoot is after a boot.
	AfterBackOut Hook `yaml:"afterBackOut"`

	// Must pass before the node takes its turn, and again before it frees it.
	HealthCheck HealthCheck `yaml:"healthCheck"`
}

// HealthCheck is a hook that only looks. It is tried at each Interval until it passes.
type HealthCheck struct {
	// A command that only looks, and exits with 0 if all is well.
	Command []string `yaml:"command"`
	// Bounds that command. A check that reaches it has failed.
	Timeout Duration `yaml:"timeout"`
	// The wait after a check that has failed.
	Interval Duration `yaml:"interval"`
}

// Hook is one command. An empty one is skipped.
type Hook struct {
	// The command. Without it, the hook is skipped.
	Command []string `yaml:"command"`
	// Bounds that command.
	Timeout Duration `yaml:"timeout"`
}

// Drain bounds an operation.
type Drain struct {
	// After this, the operation fails and backs out. Requests that share an operation share its clock. Waiting for a window, a hold, the
	// reboot limit or a turn does not count.
	Timeout Duration `yaml:"timeout" json:"timeout"`
	// A drain that shows no progress for this long backs out, and is tried again later.
	StallTimeout Duration `yaml:"stallTimeout" json:"stallTimeout"`
	// How long a cordoned node waits for a job that has `karpenter.sh/do-not-disrupt` or `cluster-autoscaler.kubernetes.io/safe-to-evict: "false"`.
	// It is then evicted last. For a job that matches `holds.podSelectors` the drain backs out instead, and waits twice as long at each new try.
	JobTimeout Duration `yaml:"jobTimeout" json:"jobTimeout,omitzero"`
	// Starts a Deployment's new pod on another node before the old one is evicted, if the eviction would leave it without
	// a ready pod or its budget would never allow one. The annotation `zedkube.io/replace-first: "false"` on a Deployment or its pods exempts it.
	ReplaceFirst Bool `yaml:"replaceFirst" json:"replaceFirst"`
}

// Storage tunes the gates for storage.
type Storage struct {
	// The good copies that each Longhorn volume needs on other nodes. At least 1.
	MinPeerCopies Int `yaml:"minPeerCopies"`
	// How long to wait for a rebuild that is due but has not started.
	RebuildStartTimeout Duration `yaml:"rebuildStartTimeout"`
	// For a volume's sole copy: `wait`, `copy` (have Longhorn make one elsewhere first), or `allow` (stop its users cleanly and go). The
	// annotation `zedkube.io/last-copy` on a Volume or its claim overrides it. `copy` and `allow` each need an optional role.
	LastCopy string `yaml:"lastCopy"`
	// Longhorn's REST API, for the actions that it offers. Without it, zedkube edits the custom resources. Longhorn's client does not send a
	// user or password that is in the URL.
	LonghornURL string `yaml:"longhornURL"`
	// The CSI drivers, such as `linstor.csi.linbit.com`, whose data is on other machines than these nodes. They need no health check.
	ExternalDrivers []string `yaml:"externalDrivers"`
}

// Turns limits how many nodes are unavailable at once.
type Turns struct {
	// How many nodes may be away at once: a number such as `2`, or a share such as `25%`.
	MaxUnavailable Amount `yaml:"maxUnavailable" json:"maxUnavailable"`
	// The namespace of the Lease.
	Namespace string `yaml:"namespace" json:"namespace"`
	// Groups of nodes of which a majority must stay up. etcd's needs no entry.
	Quorums []Quorum `yaml:"quorums" json:"quorums,omitempty"`
	// Where kured keeps its lock. A held lock counts as a node away.
	Kured Kured `yaml:"kured" json:"kured"`
}

// Amount is a number of nodes, or a percentage of them.
type Amount struct {
	Value   int
	Percent bool
}

// Quorum is a group of nodes of which a majority must stay up.
type Quorum struct {
	// The group's name in the status. The default is its selector.
	Name string `yaml:"name" json:"name"`
	// Required. Selects the group's nodes.
	Selector string `yaml:"selector" json:"selector"`
}

// Kured says where kured keeps its lock. An empty DaemonSet turns the check off.
type Kured struct {
	// The namespace of kured's DaemonSet.
	Namespace string `yaml:"namespace" json:"namespace"`
	// Its name. `""` turns the check off.
	DaemonSet string `yaml:"daemonSet" json:"daemonSet"`
	// The annotation that holds the lock.
	Annotation string `yaml:"annotation" json:"annotation"`
}

// Window is a maintenance window as it is written.
type Window struct {
	// The days on which the window starts: `sat`, `Saturday` or `sa`; a range such as `mon-fri` or `fri-mon`; or one weekday of the month,
	// from `1st mon` to `5th mon`, `first mon` to `fifth mon`, or `last mon`. A month without a fifth Monday has no such window. Without the
	// key, every day.
	Days []string `yaml:"days" json:"days,omitempty"`
	// `22:00`, `9:00`, `10pm`, `9:30am` or `22:00:30`. Give both `start` and `end`, or neither for the whole day.
	Start string `yaml:"start" json:"start,omitempty"`
	// Not included. Before `start`, it is on the next day; equal to `start`, a whole day later. `24:00` and `23:59:59` mean the end of the
	// day.
	End string `yaml:"end" json:"end,omitempty"`
	// An IANA name, or `Local` for the host's zone. The default is UTC. The zone data is built in.
	TimeZone string `yaml:"timeZone" json:"timeZone,omitempty"`
}

// Freeze is a freeze as it is written.
type Freeze struct {
	// Required. The first day, or an RFC 3339 time such as `2027-12-20T18:00:00+01:00`.
	From string `yaml:"from" json:"from"`
	// Required. The last day, which is frozen to its end, or an RFC 3339 time.
	To string `yaml:"to" json:"to"`
	// The zone of the dates, as for a window.
	TimeZone string `yaml:"timeZone" json:"timeZone,omitempty"`
	// Text for the status.
	Reason string `yaml:"reason" json:"reason,omitempty"`
}

// Holds are reasons not to start.
type Holds struct {
	// A list of selectors. A matching pod on this node holds it until the pod ends. If one job follows another, the node takes
	// its turn, and waits for them under the cordon.
	PodSelectors []string `yaml:"podSelectors"`
	// Holds the node while alerts fire.
	Prometheus Prometheus `yaml:"prometheus"`
}

// Prometheus holds the node while alerts fire.
type Prometheus struct {
	// The Prometheus to ask. A failed query holds too.
	URL string `yaml:"url"`
	// A regular expression. Alerts whose names match do not hold.
	Ignore string `yaml:"ignore"`
	// A regular expression. Only alerts whose names match hold.
	Only string `yaml:"only"`
	// Pending alerts hold too.
	Pending Bool `yaml:"pending"`
	// How often to ask.
	Interval Duration `yaml:"interval"`
}

// RebootLimit allows at most Count reboots in any Period.
type RebootLimit struct {
	// The most reboots in any `period`. At least 1.
	Count Int `yaml:"count" json:"count"`
	// The time over which they are counted.
	Period Duration `yaml:"period" json:"period"`
}

// Rollout restarts the outdated pods of one OnDelete DaemonSet.
type Rollout struct {
	// Required. The DaemonSet's namespace.
	Namespace string `yaml:"namespace"`
	// Required. Its name.
	DaemonSet string `yaml:"daemonSet"`
	// With `false`, a node waits for the annotation `zedkube.io/request=rollout`.
	Automatic Bool `yaml:"automatic"`
	// With `false`, no pods are evicted. VMs still leave.
	Drain Bool `yaml:"drain"`
	// Evict only the pods that match. That includes pods that otherwise stay.
	PodSelector string `yaml:"podSelector"`
	// How many nodes may do this rollout at once. With 0, only `turns.maxUnavailable` limits it.
	MaxParallel Int `yaml:"maxParallel"`
	// The label that makes the rollout skip a Node.
	SkipLabel string `yaml:"skipLabel"`
	// The label on the Node that shows the rollout's state. Each rollout needs its own. The default is `rollout.zedkube.io/DAEMONSET`.
	StateLabel string `yaml:"stateLabel"`
	// A new pod that is not ready by then stops the rollout at that node.
	ReadyTimeout Duration `yaml:"readyTimeout"`
}

// Notify lists shoutrrr URLs. They hold secrets, so URLFile can name a file of them.
type Notify struct {
	// A list of shoutrrr URLs to notify.
	URLs []string `yaml:"urls"`
	// A file of more such URLs, one a line, which keeps their secrets out of this file.
	URLFile string `yaml:"urlFile"`
	// The lowest severity that is sent: `progress`, `info`, `warning` or `critical`.
	Severity model.Severity `yaml:"severity"`
}

// Log sets logrus up.
type Log struct {
	// `trace`, `debug`, `info`, `warn` or `error`.
	Level string `yaml:"level"`
	// `text` or `json`.
	Format string `yaml:"format"`
}

// DeviceConfig says where the controller's EdgeDevConfig comes from: a file, a URL, or the controller itself.
type DeviceConfig struct {
	// A file that holds the controller's device config. Not together with `url`.
	File string `yaml:"file"`
	// Where to fetch the device config.
	URL string `yaml:"url"`
	// The longest time between two successful fetches. A file is watched instead.
	Interval Duration `yaml:"interval"`
	// PEM certificates to trust, instead of the system's.
	CAFile string `yaml:"caFile"`
	// A PEM client certificate. Needs `keyFile`.
	CertFile string `yaml:"certFile"`
	// Its private key.
	KeyFile string `yaml:"keyFile"`
	// A file that holds a bearer token.
	TokenFile string `yaml:"tokenFile"`
	// Permit an `http://` URL. Anyone on the way can then order a reboot.
	AllowHTTP Bool `yaml:"allowHTTP"`

	// A controller that speaks EVE's signed device API. `deviceConfig.caFile` and `deviceConfig.interval` apply to it too.
	Controller Controller `yaml:"controller"`
}

// Controller is a controller that speaks EVE's device API v2.
type Controller struct {
	// The controller, as `https://HOST` or `https://HOST:PORT`. Not together with `deviceConfig.file` or `.url`.
	URL string `yaml:"url"`
	// The PEM root to which the controller's signing certificate must chain. Required. It has no part in TLS.
	RootFile string `yaml:"rootFile"`
	// The PEM onboarding certificate, ECDSA or RSA. It is read only to register.
	OnboardCertFile string `yaml:"onboardCertFile"`
	// Its private key.
	OnboardKeyFile string `yaml:"onboardKeyFile"`
	// The serial under which the node registers.
	Serial string `yaml:"serial"`
	// Holds the serial, if `serial` is not set.
	SerialFile string `yaml:"serialFile"`
}

// Update says how a new version is installed and tried.
type Update struct {
	// How long after its boot a new version has to pass its trial, before it is rolled back.
	TrialTimeout Duration `yaml:"trialTimeout"`
	// `rauc` or `mender`. That updater carries out each of an update's actions that is not set.
	Updater string `yaml:"updater"`
	// How to run the updater, if not by its name. In a pod it is `[on-host, rauc]` or `[on-host, mender]`.
	Command []string `yaml:"command"`
	// The former name of `update.command`. It counts with `updater: rauc`, if that key is not set.
	RAUCCommand []string `yaml:"raucCommand"`
}

// Images says from where, and how, the node downloads an update's image.
type Images struct {
	// Only what lies at or below a source is downloaded, so without any nothing is. An entry may be the URL alone.
	Sources []ImageSource `yaml:"sources"`
	// PEM certificates to trust, instead of the system's.
	CAFile string `yaml:"caFile"`
	// The most that this node downloads in a second, such as `500kB/s`, `2MiB/s` or `20Mbit/s`. `0` is no limit.
	RateLimit ByteRate `yaml:"rateLimit"`
	// The share of `stateDir`'s file system that a download leaves free. Keep it at or above the kubelet's eviction threshold.
	KeepFreePercent Int `yaml:"keepFreePercent"`
	// A connection that brings nothing for this long is given up.
	StallTimeout Duration `yaml:"stallTimeout"`
}

// ImageSource is a URL at or below which images may lie. It can be written as that URL alone.
type ImageSource struct {
	// Required. A URL, such as `https://images.example.com/os/`.
	URL string `yaml:"url"`
	// A file with the source's password or token. It needs an `https://` source.
	CredentialsFile string `yaml:"credentialsFile"`
}

// Default returns the configuration that an empty file gives.
func Default() Config {
	hook := Hook{Timeout: Duration(5 * time.Minute)}
	check := HealthCheck{Timeout: Duration(time.Minute), Interval: Duration(10 * time.Second)}
	return Config{
		RunDir:           "/run",
		StateDir:         "/var/lib/zedkube",
		BootIDFile:       "/proc/sys/kernel/random/boot_id",
		DeviceConfig:     DeviceConfig{Interval: Duration(time.Minute), Controller: Controller{SerialFile: "/sys/class/dmi/id/product_serial"}},
		SentinelInterval: Duration(5 * time.Minute),
		EVE:              EVE{OverrideFile: "/persist/kube-status/force-NodeDrainStatus-global.json"},
		Guard:            Guard{UnitDir: "/run/systemd/system"},
		Actions: Actions{
			Reboot:        []string{"systemctl", "reboot"},
			Shutdown:      []string{"systemctl", "poweroff"},
			Timeout:       Duration(10 * time.Minute),
			UpdateTimeout: Duration(2 * time.Hour),
		},
		Hooks:   Hooks{BeforeDrain: hook, BeforeAction: hook, AfterBoot: hook, AfterBackOut: hook, HealthCheck: check},
		Drain:   Drain{Timeout: Duration(24 * time.Hour), StallTimeout: Duration(5 * time.Minute), JobTimeout: Duration(time.Hour), ReplaceFirst: true},
		Update:  Update{TrialTimeout: Duration(15 * time.Minute)},
		Storage: Storage{MinPeerCopies: 1, RebuildStartTimeout: Duration(12 * time.Minute), LastCopy: "wait"},
		Turns: Turns{
			MaxUnavailable: Amount{Value: 1},
			Namespace:      "kube-system",
			Kured:          Kured{Namespace: "kube-system", DaemonSet: "kured", Annotation: "weave.works/kured-node-lock"},
		},
		Holds:       Holds{Prometheus: Prometheus{Interval: Duration(30 * time.Second)}},
		RebootLimit: RebootLimit{Count: 5, Period: Duration(time.Hour)},
		Images:      Images{KeepFreePercent: 10, StallTimeout: Duration(time.Minute)}, // with less than a tenth of its disk free, a stock kubelet evicts pods
		Notify:      Notify{Severity: model.SeverityInfo},
		Log:         Log{Level: "info", Format: "text"},
	}
}

// stateLabelPrefix and the DaemonSet's name make a rollout's default state label.
const stateLabelPrefix = "rollout.zedkube.io/"

func defaultRollout() Rollout {
	return Rollout{Automatic: true, Drain: true, SkipLabel: "zedkube.io/skip-rollout", ReadyTimeout: Duration(10 * time.Minute)}
}
