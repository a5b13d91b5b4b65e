package request

import (
	"fmt"
	"strings"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// StaleShutdown says why a shutdown is dropped. Carrying it out would switch a site off again when the mains return.
const StaleShutdown = "the shutdown was ordered before this boot, so the node stays on"

type badAnnotation struct {
	rule.Condition
	value string
}

// ReadAnnotation takes a request from the Node. It is recorded first and removed
// from the Node afterwards, so it is used once whatever crashes.
func (in *Intake) ReadAnnotation(node model.Node) {
	value := node.Annotations[model.RequestAnnotation]
	if in.SaveErr != "" {
		return
	}
	olderThanBoot := in.Record.NodeUnread
	in.Record.NodeUnread = false
	if value == in.Record.Annotation {
		return
	}
	if value == "" {
		in.Record.Annotation = ""
		return
	}
	command, valid := parseAnnotation(value)
	if !valid {
		in.refuseAnnotation(node, value)
		return
	}
	in.Record.Annotation = value
	if olderThanBoot && command.Request.Operation == ds.Shutdown {
		in.Events = append(in.Events, model.WarningEvent("RequestDropped", model.RequestAnnotation+": "+StaleShutdown))
		return
	}
	refusal := in.Submit(command)
	if refusal != "" {
		in.Events = append(in.Events, model.WarningEvent("RequestRefused", value+": "+refusal))
	}
}

// parseAnnotation reads a word and an optional reason, such as "reboot: new kernel".
func parseAnnotation(value string) (command model.Command, valid bool) {
	word, why, _ := strings.Cut(value, ":")
	operation := ds.Operation(strings.ToLower(strings.TrimSpace(word)))
	switch operation {
	case ds.Reboot, ds.Shutdown, ds.Drain, ds.Rollout:
		return model.Command{Request: model.Request{Source: model.AnnotationSource, Operation: operation, Detail: strings.TrimSpace(why)}}, true
	case ds.Operation(model.Maintenance):
		return model.Command{Request: model.Request{Source: model.AnnotationSource, Operation: ds.Drain, Purpose: model.Maintenance, Detail: strings.TrimSpace(why)}}, true
	case model.GiveBackRequest:
		return model.Command{GiveBack: true}, true
	case model.RetryRequest:
		return model.Command{Retry: true}, true
	case model.CancelRequest:
		return model.Command{Cancel: true}, true
	}
	return model.Command{}, false
}

func (in *Intake) refuseAnnotation(node model.Node, value string) {
	const remedy = "set it to reboot, shutdown, drain, rollout, maintenance, end-maintenance, retry or cancel"
	word, _, _ := strings.Cut(value, ":") // the rest may be a URL with a password
	message := fmt.Sprintf("%s asks for %.40q", model.RequestAnnotation, word)
	in.Warnings.Warn(rule.Node(node.Name), ds.ReasonBadInput, message, remedy)
	if in.Clock.Began(badAnnotation{value: value}) {
		in.Events = append(in.Events, model.WarningEvent("RequestRefused", message+"; "+remedy))
	}
}
