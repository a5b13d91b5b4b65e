package config

import "time"

// Default returns the configuration that an empty file gives.
func Default() Config {
	hook := Hook{Timeout: Duration(5 * time.Minute)}
	return Config{
		RunDir:           "/run",
		StateDir:         "/var/lib/zedkube",
		BootIDFile:       "/proc/sys/kernel/random/boot_id",
		DeviceConfig:     defaultDeviceConfig(),
		SentinelInterval: Duration(5 * time.Minute),
		EVE:              EVE{OverrideFile: "/persist/kube-status/force-NodeDrainStatus-global.json"},
		Guard:            Guard{UnitDir: "/run/systemd/system"},
		Actions: Actions{
			Reboot:        []string{"systemctl", "reboot"},
			Shutdown:      []string{"systemctl", "poweroff"},
			Timeout:       Duration(10 * time.Minute),
			UpdateTimeout: Duration(2 * time.Hour),
		},
		Hooks:   Hooks{BeforeDrain: hook, BeforeAction: hook, AfterBoot: hook},
		Drain:   Drain{Timeout: Duration(24 * time.Hour), StallTimeout: Duration(5 * time.Minute)},
		Update:  defaultUpdate(),
		Storage: Storage{MinPeerCopies: 1, RebuildStartTimeout: Duration(12 * time.Minute), LastCopy: "wait"},
		Turns: Turns{
			MaxUnavailable: Amount{Value: 1},
			Namespace:      "kube-system",
			Kured:          Kured{Namespace: "kube-system", DaemonSet: "kured", Annotation: "weave.works/kured-node-lock"},
		},
		Holds:       Holds{Prometheus: Prometheus{Interval: Duration(30 * time.Second)}},
		RebootLimit: RebootLimit{Count: 5, Period: Duration(time.Hour)},
		Images:      defaultImages(),
		Log:         Log{Level: "info", Format: "text"},
	}
}

// stateLabelPrefix and the DaemonSet's name make a rollout's default state label.
const stateLabelPrefix = "rollout.zedkube.io/"

func defaultRollout() Rollout {
	return Rollout{Automatic: true, Drain: true, SkipLabel: "zedkube.io/skip-rollout", ReadyTimeout: Duration(10 * time.Minute)}
}
