package drainstatus

// OS is the node's operating system, and where its latest update stands.
type OS struct {
	Running string      `json:"running,omitempty"` // the version, as read in this boot
	Wanted  string      `json:"wanted,omitempty"`  // the version of the latest update
	State   UpdateState `json:"state,omitempty"`
	// SHA256 is the sum of the image that State tells of, if the update names one.
	SHA256 string `json:"sha256,omitempty"`
	// Cause is why the update has failed, or has been rolled back.
	Cause string `json:"cause,omitempty"`
	// DownloadedBytes of ImageBytes are on the disk. ImageBytes is 0 while the size is not known.
	DownloadedBytes int64 `json:"downloadedBytes,omitempty"`
	ImageBytes      int64 `json:"imageBytes,omitempty"`
}

// UpdateState says in one word where an update stands. States may be added.
type UpdateState string

// The states of an update, roughly in their order.
const (
	UpdateDownloading UpdateState = "Downloading"
	UpdateStaging     UpdateState = "Staging"
	UpdateStaged      UpdateState = "Staged"    // it waits for the order to activate, or for the drain
	UpdateActivated   UpdateState = "Activated" // the next boot takes it
	UpdateOnTrial     UpdateState = "OnTrial"
	UpdateConfirmed   UpdateState = "Confirmed"
	UpdateRollingBack UpdateState = "RollingBack"
	UpdateRolledBack  UpdateState = "RolledBack"
	UpdateFailed      UpdateState = "Failed"
)
