package model

// Update is where the base OS version that the controller or an operator wants stands.
type Update struct {
	Version  string      `json:"version,omitempty"`
	Retry    uint32      `json:"retry,omitempty"`
	Activate bool        `json:"activate,omitempty"`
	State    UpdateState `json:"state,omitempty"`
	Round    int         `json:"round,omitempty"` // counts tries, to tell their steps apart
	// Booted is set from a boot that may have started the version until its trial has ended.
	Booted bool `json:"booted,omitempty"`

	// Image is downloaded before the staging. ImagePath is set once it has been verified, which each run of the agent does anew.
	Image     Image  `json:"image,omitzero"`
	ImagePath string `json:"imagePath,omitempty"`
	// From is the version that ran when the staging began.
	From string `json:"from,omitempty"`

	// Operator is the request that has ordered it, unless the controller has. The
	// controller takes charge again when it wants something else than it did then.
	Operator           Request `json:"operator,omitzero"`
	ControllerVersion  string  `json:"controllerVersion,omitempty"`
	ControllerActivate bool    `json:"controllerActivate,omitempty"`

	// Installed is set if it is done by a boot, and not because the version ran already.
	Installed bool `json:"installed,omitempty"`
	// Cause is why it has failed. It is empty if it was cancelled.
	Cause string `json:"cause,omitempty"`
	// HaltedBy is the failure of this version on some node, as last read, that keeps it from starting here.
	HaltedBy Halt `json:"haltedBy,omitzero"`
	// Retried is set, until the halts have been read, on a try that has been asked for again.
	Retried bool `json:"retried,omitempty"`
	// MayOverwriteLastGood lets a controller's version be staged on a stranded node. It is set
	// once the controller has raised its retry counter for a version that it had named before.
	MayOverwriteLastGood bool `json:"mayOverwriteLastGood,omitempty"`
	// SetAside are the halts that were there at the last retry.
	SetAside []Halt `json:"setAside,omitempty"`
}

// UpdateState is a step of an Update. Older agents read it, so new states belong in the Trial.
type UpdateState string

// The states of an update.
const (
	UpdateNew        UpdateState = "new"
	UpdateStaging    UpdateState = "staging"
	UpdateStaged     UpdateState = "staged"
	UpdateActivating UpdateState = "activating"
	UpdateActivated  UpdateState = "activated"
	UpdateDone       UpdateState = "done"
	UpdateFailed     UpdateState = "failed"
)
