package model

// Alerts is the last answer of Prometheus.
type Alerts struct {
	Known  bool
	Err    string
	Firing []string // names, after the filters
}
