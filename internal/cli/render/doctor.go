package render

import (
	"fmt"

	"github.com/mattn/go-runewidth"

	"github.com/zedkube/zedkube/internal/cli/doctor"
)

// Doctor gives a line for each check, and the fix for each that did not pass.
func Doctor(s Screen, report doctor.Report) string {
	p := page{Screen: s}
	total := map[doctor.Result]int{}
	for _, c := range report.Checks {
		total[c.Result]++
		t := map[doctor.Result]style{doctor.Pass: good, doctor.Warn: notice, doctor.Fail: bad}[c.Result]
		p.labelled(0, t, runewidth.FillRight(string(c.Result), 6), normal, c.Name+": "+c.Message)
		if c.Fix != "" {
			p.labelled(6, faint, "fix: ", normal, c.Fix)
		}
	}
	p.heading(fmt.Sprintf("%d passed, %s, %d failed", total[doctor.Pass], count(total[doctor.Warn], "warning"), total[doctor.Fail]))
	return p.String()
}
