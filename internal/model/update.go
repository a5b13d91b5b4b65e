package model

// Update is where the controller's base OS version stands.
type Update struct {
	Version  string      `json:"version,omitempty"`
	Retry    uint32      `json:"retry,omitempty"`
	Activate bool        `json:"activate,omitempty"`
	State    UpdateState `json:"state,omitempty"`
	Round    int         `json:"round,omitempty"` // counts tries, to tell their steps apart
	Booted   bool        `json:"booted,omitempty"`
}

// UpdateState is a step of an Update.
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
