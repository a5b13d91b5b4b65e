package render

import (
	"strings"
	"testing"

	"github.com/mattn/go-runewidth"
	"github.com/stretchr/testify/assert"

	"github.com/zedkube/zedkube/internal/cli/sitestatus"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/report/agentreport"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

func TestTextInAReportStaysTextAndFits(t *testing.T) {
	const text = "a\x1b[2J\r\nforged\u202e 倉庫"
	findings := []ds.Blocker{{Kind: text, Name: text, Message: text, Remedy: text, Needs: ds.NeedsPerson}}
	past := []model.Summary{{Operation: text, Outcome: text, Message: text}}
	report := agentreport.Report{
		Version: text, Site: text, ConfigDigest: text, Phase: text, Operation: ds.Drain, Blockers: findings, Warnings: findings,
		Requests: []ds.Request{{Purpose: text, Detail: text}}, Failure: &ds.Failure{Message: text}, History: past,
	}
	node := model.Node{Name: text}
	site := sitestatus.New([]model.Node{node}, model.Lease{Halts: []model.Halt{{Node: text, Version: text, Message: text}}})
	site.AddReports([]agentreport.Agent{{Node: node, Report: &report, Liveness: agentreport.Alive}})
	site.AddOrders([]model.Order{{Name: text, Problem: text}})
	forecasts := []Forecast{{Preview: model.Preview{Node: text, Blockers: findings}}}

	for _, s := range []Screen{{Width: 20}, {Width: 80}, {Width: 500}} {
		out := SiteStatus(s, site) + Histories(s, []NodeHistory{{Node: text, Known: true, Operations: past, Notes: []string{text}}})
		for _, summary := range []Line{SiteLine(site), PlanLine(forecasts), ErrorLine(text)} {
			line := summary.Format(s, text, []string{text})
			assert.Equal(t, 1, strings.Count(line, "\n"))
			out += line
		}
		assert.False(t, strings.ContainsAny(out, "\x1b\r\u202e"))
		for line := range strings.SplitSeq(out, "\n") {
			assert.LessOrEqual(t, runewidth.StringWidth(line), s.Width, line)
		}
	}
}
