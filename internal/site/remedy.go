package site

import (
	"strings"

	"github.com/zedkube/zedkube/internal/model"
)

// RemedyFor says what a person can do for an entry that waits for one, or "". Only the agent's report has that, and it may trail the entry.
func RemedyFor(entry model.OrderEntry, agent model.Agent) string {
	if !entry.NeedsPerson || entry.State == model.OrderHalted || agent.Report == nil {
		return ""
	}
	for _, blocker := range agent.Report.Blockers {
		if strings.Contains(entry.Message, blocker.Message) {
			return blocker.Remedy
		}
	}
	return ""
}
