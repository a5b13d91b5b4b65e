package cli

import (
	"github.com/zedkube/zedkube/internal/model"
)

// WithoutAPIFlag names the one override that only reboot and shutdown take.
const WithoutAPIFlag = "without-api"

// OverrideFlag is a flag that lifts one protection.
type OverrideFlag struct {
	Name, Usage string
	Value       *bool
	risk        string // empty if it needs no confirmation
}

// OverrideFlags returns a flag for each field of o.
func OverrideFlags(o *model.Overrides) []OverrideFlag {
	return []OverrideFlag{{
		Name:  "ignore-budgets",
		Usage: "delete pods that a PodDisruptionBudget protects",
		Value: &o.IgnoreBudgets,
		risk:  "pods are deleted although their PodDisruptionBudget forbids it. An application may go down, or lose its quorum.",
	}, {
		Name:  "stop-vms",
		Usage: "shut down VMs that would otherwise block the drain",
		Value: &o.StopVMs,
		risk: "VMs that would block the drain, or whose migration fails, are shut down instead. " +
			"They are off until they start on another node, or this one is back.",
	}, {
		Name:  "accept-redundancy-loss",
		Usage: "go although a volume has too few copies on other nodes",
		Value: &o.AcceptLoss,
		risk: "the node goes although a volume has too few good copies elsewhere. Such a volume may be offline, and its users stopped, " +
			"until this node is back. If it never is, the data may be lost.",
	}, {
		Name:  "skip-window",
		Usage: "do not wait for a maintenance window",
		Value: &o.SkipWindow,
	}, {
		Name:  WithoutAPIFlag,
		Usage: "skip the drain if the Kubernetes API cannot be read",
		Value: &o.WithoutAPI,
		risk: "if the API still cannot be read after 10 s, the node goes down without a drain and without a turn. " +
			"Its VMs and pods go down with it, it may hold a volume's last good copy, and another node may be down at the same time.",
	}}
}

// overrideQuestions returns a question for each risky override that is set.
func overrideQuestions(o model.Overrides) (questions []question) {
	for _, flag := range OverrideFlags(&o) {
		if *flag.Value && flag.risk != "" {
			questions = append(questions, question{subject: "--" + flag.Name, risk: flag.risk, prompt: "Allow this?"})
		}
	}
	return questions
}
