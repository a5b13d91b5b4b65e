package cli

import (
	"context"
	"fmt"

	"github.com/zedkube/zedkube/internal/cli/render"
	"github.com/zedkube/zedkube/internal/cluster/kube"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/site"
)

// ReleaseOptions are the flags of release.
type ReleaseOptions struct{ Yes, Uncordon bool }

// Release frees the turn of the named node, and has its quorum groups stop missing it, once the operator has seen the risks.
func (a *App) Release(ctx context.Context, name string, options ReleaseOptions) error {
	s, err := a.openSite(ctx, site.Target{All: true}) // the node may be one that is deleted
	if err != nil {
		return err
	}
	release, err := s.PlanRelease(ctx, name, options.Uncordon)
	if err != nil {
		return err
	}
	client, err := kube.NewClient(s.Connection)
	if err != nil {
		return err
	}
	var pods []model.Pod
	if options.Uncordon && release.Exists { // an empty name would select the pods of every node
		if pods, err = client.ReplacedPods(ctx, name); err != nil {
			return fmt.Errorf("cannot read the pods of %s: %s", name, kube.Explain(err))
		}
	}
	finish := func(text string) error {
		return printResult(a, release, func(screen render.Screen, _ site.Release) string { return render.Text(screen, name+text) })
	}
	switch {
	case release.Turn != nil || len(release.MissingFrom) > 0 || release.Uncordon || len(pods) > 0:
	case !release.Exists:
		return fmt.Errorf("there is no Node %q, no turn in that name, and no quorum group that misses it; zedkube status --all lists them", name)
	case release.Cordoned:
		return fmt.Errorf("%s holds no turn, but counts as unavailable because zedkube has cordoned it; add --uncordon", name)
	case !release.Ready:
		return finish(" holds no turn, so there is nothing to release. The others wait for it because it is not Ready: bring it back, or delete its Node if it is gone for good.")
	default:
		return finish(" holds no turn, so there is nothing to release.")
	}

	_, _ = fmt.Fprint(a.ErrOut, render.ReleaseRisks(render.Detect(a.ErrOut), release, pods))
	if !options.Yes {
		if err := a.confirm(ctx, question{subject: "a release", prompt: "Release " + name + "?"}); err != nil {
			return err
		}
	}
	if err := s.Release(ctx, release); err != nil {
		return err
	}
	if len(pods) > 0 {
		if err := client.GiveBackPods(ctx, name, site.RequestTimeout); err != nil {
			return fmt.Errorf("%s is released, but a pod with the annotation %s has not been adopted by its ReplicaSet (%s); run this again as an administrator, or delete that pod",
				name, model.ReplacedAnnotation, kube.Explain(err))
		}
	}
	if release.Uncordon && release.Cordoned {
		return finish(" is released, and its cordon is lifted.")
	}
	return finish(" is released.")
}
