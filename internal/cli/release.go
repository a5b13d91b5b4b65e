package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/zedkube/zedkube/internal/cli/render"
	"github.com/zedkube/zedkube/internal/cluster"
	"github.com/zedkube/zedkube/internal/cluster/kube"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/site"
)

// ReleaseOptions are the flags of release.
type ReleaseOptions struct{ Yes, Uncordon bool }

// Release frees the turn of the named node, and has its quorum groups stop missing it, once the operator has seen the risks.
func (a *App) Release(ctx context.Context, name string, options ReleaseOptions) error {
	// The node may be one that is deleted.
	s, err := a.openSite(ctx, site.Target{All: true})
	if err != nil {
		return err
	}
	client, err := cluster.NewWithConnection(s.Config, s.Connection)
	if err != nil {
		return err
	}
	readCtx, cancelRead := context.WithTimeout(ctx, apiTimeout)
	defer cancelRead()
	nodes, lease, err := client.ReadTurns(readCtx)
	if err != nil {
		return err
	}
	node, release := describeRelease(nodes, lease, name, options.Uncordon)
	for _, group := range site.GroupsMissing(s.Agents, lease, name) {
		release.MissingFrom = append(release.MissingFrom, render.Group{Name: group.Name, Members: group.Members})
	}
	if release.Turn == nil && len(release.MissingFrom) == 0 {
		switch {
		case !release.Exists:
			return fmt.Errorf("there is no Node %q, no turn in that name, and no quorum group that misses it; zedkube status --all lists them", name)
		case !release.Cordoned && !release.Ready:
			return a.printRelease(release, name+" holds no turn, so there is nothing to release. The others wait for it because it is not Ready: bring it back, or delete its Node if it is gone for good.")
		case !release.Cordoned:
			return a.printRelease(release, name+" holds no turn, so there is nothing to release.")
		case !release.Uncordon:
			return fmt.Errorf("%s holds no turn, but counts as unavailable because zedkube has cordoned it; add --uncordon", name)
		}
	}

	_, _ = fmt.Fprint(a.ErrOut, render.ReleaseRisks(render.Detect(a.ErrOut), release))
	if !options.Yes {
		if err := a.confirm(ctx, question{subject: "a release", prompt: "Release " + name + "?"}); err != nil {
			return err
		}
	}
	writeCtx, cancelWrite := context.WithTimeout(ctx, apiTimeout)
	defer cancelWrite()
	err = client.Release(writeCtx, lease, node, release.Uncordon)
	switch {
	case apierrors.IsConflict(err):
		return errors.New("the turns have changed since they were shown, so nothing was released; run it again")
	case err != nil:
		return fmt.Errorf("cannot release %s: %s", name, kube.Explain(err))
	}
	if len(release.MissingFrom) > 0 {
		if err := s.ForgetMember(ctx, name); err != nil {
			return fmt.Errorf("%s is still missed: %w", name, err)
		}
	}
	if release.Uncordon {
		return a.printRelease(release, name+" is released, and its cordon is lifted.")
	}
	return a.printRelease(release, name+" is released.")
}

func describeRelease(nodes []model.Node, lease model.Lease, name string, uncordon bool) (model.Node, render.Release) {
	node := model.Node{Name: name}
	i := slices.IndexFunc(nodes, func(n model.Node) bool { return n.Name == name })
	if i >= 0 {
		node = nodes[i]
	}
	release := render.Release{
		Node:     name,
		Exists:   i >= 0,
		Ready:    node.Ready,
		Cordoned: node.CordonedByAgent(),
		Uncordon: node.CordonedByAgent() && uncordon,
	}
	if turn, found := lease.Turns[name]; found {
		release.Turn = &turn
	}
	return node, release
}

func (a *App) printRelease(release render.Release, text string) error {
	return printResult(a, release, func(screen render.Screen, _ render.Release) string { return render.Text(screen, text) })
}
