package model

import (
	"time"
)

// Device is what the controller wants, from the last device config that parsed.
type Device struct {
	Pending bool // the first read has not ended
	Known   bool // some config has parsed
	Problem *Problem
	Refused bool // Problem is about a config that the controller has signed, and so is reported to it

	UUID        string
	Timestamp   time.Time // config_timestamp; zero if absent
	Maintenance bool      // maintenance_mode, which suppresses updates
	Reboot      *uint32   // reboot.counter; nil if the message is absent
	Shutdown    *uint32
	OSVersion   string
	Activate    bool
	Retry       uint32
	Image       Image // of OSVersion; zero if the config names none
	Items       ConfigItems

	// ShutdownKeepsPower is set by a source whose controller could not switch the node on again.
	ShutdownKeepsPower bool
}

// ConfigItems are EVE's settings for a drain. Zero means not set.
type ConfigItems struct {
	DrainTimeout time.Duration `json:"drainTimeout,omitempty"` // kubernetes.drain.timeout
	SkipAfter    time.Duration `json:"skipAfter,omitempty"`    // drain.skip.k8sapinotreachable.timeout
}

// Alerts is the last answer of Prometheus.
type Alerts struct {
	Known  bool
	Err    string
	Firing []string // names, after the filters
}

// Inhibitors is logind's last answer about the locks that would refuse the agent's reboot.
type Inhibitors struct {
	Known    bool   // logind has been asked
	Err      string // why it has not answered
	Blocking []Inhibitor
}

// Inhibitor is another program's lock against shutdowns.
type Inhibitor struct {
	Who string
	Why string
	PID int
}
