package plan

import (
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/zedkube/zedkube/internal/window"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Time is one reading of both clocks. Every timer runs on Up, because the wall
// clock of an edge box jumps; Wall serves windows and people.
type Time struct {
	Wall time.Time
	Up   time.Duration // since the boot
}

// Snapshot is all that Decide knows. Decide does not change it.
type Snapshot struct {
	Config Config
	BootID string
	// Record and Memory are those of the previous Decision.
	Record   Record
	Memory   Memory
	Attempts Attempts
	Unsaved  string // why the record cannot be written
	Lost     string // why the record could not be read at the start

	Feeds    map[string]Feed
	Commands []Command
	Device   Device
	Items    ConfigItems         // from EVE's own agents; the device config's win
	Forced   *ds.NodeDrainStatus // EVE's override file
	Problems []Problem           // of inputs that make no requests
	Alerts   Alerts
	Cluster  Cluster
}

// LastCopy says what happens about a volume with too few copies on other nodes.
type LastCopy string

// The policies.
const (
	LastCopyWait  LastCopy = "wait"
	LastCopyCopy  LastCopy = "copy"
	LastCopyAllow LastCopy = "allow"
)

// Config is the part of the configuration that rules read.
type Config struct {
	DrainTimeout  time.Duration
	ActionTimeout time.Duration
	// Commands says which actions and hooks are configured.
	Commands map[HostCommand]bool
	Guard    bool

	MinPeerCopies       int
	RebuildStartTimeout time.Duration
	LastCopy            LastCopy

	MaxUnavailable        int
	MaxUnavailablePercent bool
	Quorums               []Quorum

	Windows      []window.Window
	MustFinish   []labels.Selector
	CheckAlerts  bool
	RebootCount  int
	RebootPeriod time.Duration
	Rollouts     []Rollout
}

// Quorum is a group of nodes of which a majority must stay up.
type Quorum struct {
	Name     string
	Selector labels.Selector
}

// Rollout is the configuration for one DaemonSet.
type Rollout struct {
	Ref
	Automatic    bool
	Evict        labels.Selector // nil: no pod is evicted
	MaxParallel  int
	SkipLabel    string
	StateLabel   string
	ReadyTimeout time.Duration
}
