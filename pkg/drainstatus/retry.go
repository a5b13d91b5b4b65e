package drainstatus

// Retry is a request that has failed, or whose drain has stalled.
type Retry struct {
	// ID is that of the request, which keeps it when it is tried again.
	ID string `json:"id,omitempty"`
	// Source and Operation are empty for a failure that has no request.
	Source    string    `json:"source,omitempty"`
	Operation Operation `json:"operation,omitempty"`
	Purpose   string    `json:"purpose,omitempty"`
	Version   string    `json:"version,omitempty"` // of an update
	Overrides []string  `json:"overrides,omitempty"`
	// Try tells this failure from an earlier or a later one of the same request.
	Try string `json:"try,omitempty"`
	// Stalled is set if the request still stands, and waits for its next try.
	Stalled bool `json:"stalled,omitempty"`
	// Refusal says why a retry would not try it again now. It is empty if a retry would.
	Refusal string `json:"refusal,omitempty"`
}
