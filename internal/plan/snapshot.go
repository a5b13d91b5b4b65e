package plan

import (
	. "github.com/zedkube/zedkube/internal/model"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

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

	Lists    map[string]RequestList
	Commands []Command
	Device   Device
	Items    ConfigItems         // from EVE's own agents; the device config's win
	Forced   *ds.NodeDrainStatus // EVE's override file
	Problems []Problem           // of inputs that make no requests
	Alerts   Alerts
	Cluster  Cluster
}
