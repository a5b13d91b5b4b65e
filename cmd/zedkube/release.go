package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/zedkube/zedkube/internal/cli/render"
	"github.com/zedkube/zedkube/internal/cluster/kube"
	"github.com/zedkube/zedkube/internal/model"
)

func newRelease(o *options) *cobra.Command {
	var yes, uncordon bool
	cmd := &cobra.Command{
		Use:   "release NODE",
		Short: "Free the turn of a node whose agent is dead",
		Long: `Free a node's turn, after showing what that risks. Time alone never frees a turn.
Use it when the node or its agent will not come back soon. If the agent is alive,
run zedkube cancel there instead.`,
		Example: `  zedkube release n2
  zedkube release n2 --uncordon --yes --kubeconfig site7.yaml`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			return releaseTurn(cmd, o, args[0], yes, uncordon)
		},
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "release without being asked")
	cmd.Flags().BoolVar(&uncordon, "uncordon", false, "also lift the cordon, if zedkube has set it")
	o.addKubeconfig(cmd)
	o.addOutput(cmd)
	return cmd
}

func releaseTurn(cmd *cobra.Command, o *options, name string, yes, uncordon bool) error {
	_, view, err := o.connect()
	if err != nil {
		return err
	}
	readCtx, cancelRead := context.WithTimeout(cmd.Context(), apiTimeout)
	defer cancelRead()
	nodes, ledger, err := view.ReadTurns(readCtx)
	if err != nil {
		return err
	}
	node, r := describeRelease(nodes, ledger, name, uncordon)
	switch {
	case r.Turn == nil && !r.Exists:
		return fmt.Errorf("there is no Node %q, and no turn in that name; zedkube status --all lists them", name)
	case r.Turn == nil && r.Cordoned && !r.Uncordon:
		return fmt.Errorf("%s holds no turn, but counts as away because zedkube has cordoned it; add --uncordon", name)
	case r.Turn == nil && !r.Cordoned:
		return released(cmd, o, r, name+" holds no turn, so there is nothing to release.")
	}

	_, _ = fmt.Fprint(cmd.ErrOrStderr(), render.ReleaseRisks(render.Detect(cmd.ErrOrStderr()), r))
	if !yes {
		if err := confirm(cmd, question{about: "a release", ask: "Release " + name + "?"}); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), apiTimeout)
	defer cancel()
	switch err := view.Release(ctx, ledger, node, r.Uncordon); {
	case apierrors.IsConflict(err):
		return errors.New("the turns have changed since they were shown, so nothing was released; run it again")
	case err != nil:
		return fmt.Errorf("cannot release %s: %s", name, kube.Explain(err))
	}
	if r.Uncordon {
		return released(cmd, o, r, name+" is released, and its cordon is lifted.")
	}
	return released(cmd, o, r, name+" is released.")
}

func describeRelease(nodes []model.Node, ledger model.Lease, name string, uncordon bool) (model.Node, render.Release) {
	node := model.Node{Name: name}
	i := slices.IndexFunc(nodes, func(n model.Node) bool { return n.Name == name })
	if i >= 0 {
		node = nodes[i]
	}
	_, cordoned := node.Annotations[model.CordonAnnotation]
	r := render.Release{Node: name, Exists: i >= 0, Ready: node.Ready, Cordoned: cordoned, Uncordon: cordoned && uncordon}
	if turn, listed := ledger.Turns[name]; listed {
		r.Turn = &turn
	}
	return node, r
}

func released(cmd *cobra.Command, o *options, r render.Release, text string) error {
	return show(cmd, o, r, func(s render.Screen, _ render.Release) string { return render.Text(s, text) })
}
