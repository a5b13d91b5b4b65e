package config

import (
	"strconv"
	"time"
)

// Default returns the configuration that an empty file gives.
func Default() Config {
	hook := Hook{Timeout: 5 * time.Minute}
	return Config{
		RunDir:           "/run",
		StateDir:         "/var/lib/zedkube",
		BootIDFile:       "/proc/sys/kernel/random/boot_id",
		DeviceConfig:     DeviceConfig{Interval: time.Minute},
		SentinelInterval: 5 * time.Minute,
		EVE:              EVE{OverrideFile: "/persist/kube-status/force-NodeDrainStatus-global.json"},
		Guard:            Guard{UnitDir: "/run/systemd/system"},
		Actions: Actions{
			Reboot:        []string{"systemctl", "reboot"},
			Shutdown:      []string{"systemctl", "poweroff"},
			OSVersion:     []string{"cat", "/etc/os-version"},
			Timeout:       10 * time.Minute,
			UpdateTimeout: 2 * time.Hour,
		},
		Hooks:   Hooks{BeforeDrain: hook, BeforeAction: hook, AfterBoot: hook},
		Drain:   Drain{Timeout: 24 * time.Hour},
		Storage: Storage{MinPeerCopies: 1, RebuildStartTimeout: 12 * time.Minute, LastCopy: "wait"},
		Turns: Turns{
			MaxUnavailable: Amount{Value: 1},
			Namespace:      "kube-system",
			Kured:          Kured{Namespace: "kube-system", DaemonSet: "kured", Annotation: "weave.works/kured-node-lock"},
		},
		Holds:       Holds{Prometheus: Prometheus{Interval: 30 * time.Second}},
		RebootLimit: RebootLimit{Count: 5, Period: time.Hour},
		Log:         Log{Level: "info", Format: "text"},
	}
}

// stateLabelPrefix and the DaemonSet's name make a rollout's default state label.
const stateLabelPrefix = "rollout.zedkube.io/"

func defaultRollout() Rollout {
	return Rollout{Automatic: true, Drain: true, SkipLabel: "zedkube.io/skip-rollout", ReadyTimeout: 10 * time.Minute}
}

// windowKeys is a window as it is written.
type windowKeys struct {
	Days     []string `yaml:"days"`
	Start    string   `yaml:"start"`
	End      string   `yaml:"end"`
	TimeZone string   `yaml:"timeZone"`
}

func defaultWindow() windowKeys { return windowKeys{TimeZone: "UTC"} }

// String spells the amount as the configuration does.
func (a Amount) String() string {
	if a.Percent {
		return strconv.Itoa(a.Value) + "%"
	}
	return strconv.Itoa(a.Value)
}
