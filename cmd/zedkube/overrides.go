package main

import (
	"github.com/spf13/cobra"

	"github.com/zedkube/zedkube/internal/model"
)

// override is a flag that lifts one protection.
type override struct {
	set               *bool
	flag, usage, risk string // no risk: no question
}

func overridesOf(o *model.Overrides) []override {
	return []override{
		{&o.IgnoreBudgets, "ignore-budgets", "delete pods that a PodDisruptionBudget protects",
			"pods are deleted although their PodDisruptionBudget forbids it. An application may go down, or lose its quorum."},
		{&o.StopVMs, "stop-vms", "shut down VMs that would otherwise block the drain",
			"VMs that would block the drain, or whose migration fails, are shut down instead. They are off until they start on another node, or this one is back."},
		{&o.AcceptLoss, "accept-redundancy-loss", "go although a volume has too few copies on other nodes",
			"the node goes although a volume has too few good copies elsewhere. Such a volume may be offline, and its users stopped, " +
				"until this node is back. If it never is, the data may be lost."},
		{&o.SkipWindow, "skip-window", "do not wait for a maintenance window", ""},
	}
}

func addOverrides(cmd *cobra.Command, o *model.Overrides) {
	for _, flag := range overridesOf(o) {
		cmd.Flags().BoolVar(flag.set, flag.flag, false, flag.usage)
	}
}

func questionsAbout(o model.Overrides) (questions []question) {
	for _, flag := range overridesOf(&o) {
		if *flag.set && flag.risk != "" {
			questions = append(questions, question{"--" + flag.flag, flag.risk, "Allow this?"})
		}
	}
	return questions
}
