// Package agentreport is what each agent says about itself in the cluster: one
// JSON annotation on its own Node. That needs no permission beyond the cordon's,
// and goes when the Node does.
package agentreport

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

const (
	// Annotation holds a Report. It is not under zedkube.io/, because agents
	// read those annotations of their peers, and a heartbeat must wake none of them.
	Annotation = "agent.zedkube.io/report"
	// Format is the version of a Report. Fields may be added without changing it.
	Format = 1
)

// Report is one agent's account of itself. Its JSON is a stored format.
type Report struct {
	Format  int    `json:"format"`
	Version string `json:"version"` // of the agent
	Site    string `json:"site,omitempty"`
	BootID  string `json:"bootID"`
	// Heartbeat is when this was written, by the API server's clock. All other times are by the node's.
	Heartbeat time.Time `json:"heartbeat"`
	// Stopped is set in the last report of an agent that was told to stop.
	Stopped bool `json:"stopped,omitempty"`

	ConfigDigest string `json:"configDigest"`
	// Config is nil if it is too large to report.
	Config *config.Public `json:"config,omitempty"`
	// Reboots are the recent ones, which count against the reboot limit.
	Reboots []time.Time `json:"reboots,omitempty"`

	Phase     ds.Phase     `json:"phase"`
	Operation ds.Operation `json:"operation,omitempty"`
	StartedAt time.Time    `json:"startedAt,omitzero"`
	Requests  []ds.Request `json:"requests,omitempty"`
	// Blockers are the first few, with those that need a person first. MoreBlockers counts the rest.
	Blockers     []ds.Blocker `json:"blockers,omitempty"`
	MoreBlockers int          `json:"moreBlockers,omitempty"`
	Warnings     []ds.Blocker `json:"warnings,omitempty"`
	Failure      *ds.Failure  `json:"failure,omitempty"`
	Retries      []ds.Retry   `json:"retries,omitempty"`
	// Update is the state of the latest update.
	Update ds.UpdateState `json:"update,omitempty"`
	// UpdateTo is the version of that update.
	UpdateTo string `json:"updateTo,omitempty"`
	// History has the last few operations, the newest first.
	History []model.Summary `json:"history,omitempty"`
	// MoreHistory is set if the node knows of earlier ones.
	MoreHistory bool `json:"moreHistory,omitempty"`
}

// Parse reads the annotation's value.
func Parse(text string) (Report, error) {
	// A newer format may give other fields other types.
	var head struct {
		Format int `json:"format"`
	}
	if err := json.Unmarshal([]byte(text), &head); err != nil {
		return Report{}, err
	}
	if head.Format != Format {
		return Report{}, fmt.Errorf("it has the format %d, and this zedkube reads only %d", head.Format, Format)
	}
	var report Report
	if err := json.Unmarshal([]byte(text), &report); err != nil {
		return Report{}, err
	}
	return report, nil
}

// Sentence is rule.Describe in the words of people, for the kinds whose own names say little.
func Sentence(b ds.Blocker) string {
	switch b.Kind {
	case ds.KindWindow:
		return b.Message
	case ds.KindAPI:
		return "the Kubernetes API: " + b.Message
	case ds.KindVM:
		b.Kind = "VM"
	}
	return rule.Describe(b)
}
