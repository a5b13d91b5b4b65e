package config

import (
	"encoding/json"

	"github.com/zedkube/zedkube/internal/model"
)

// Encode returns p as model.Report.Config has it.
func (p Public) Encode() json.RawMessage {
	data, _ := json.Marshal(p) // strings, numbers and booleans always encode
	return data
}

// Reported returns the configuration in an agent's report, or nil if there is no report, or it has none that can be read.
func Reported(report *model.Report) *Public {
	var public *Public
	if report == nil || json.Unmarshal(report.Config, &public) != nil {
		return nil
	}
	return public
}
