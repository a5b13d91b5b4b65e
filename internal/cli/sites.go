package cli

import (
	"context"
	"fmt"

	"github.com/zedkube/zedkube/internal/cli/remote"
	"github.com/zedkube/zedkube/internal/cli/render"
	"github.com/zedkube/zedkube/internal/config"
)

// siteAnswer is one site's line of JSON.
type siteAnswer[T any] struct {
	Context string `json:"context"`
	Error   string `json:"error,omitempty"`
	Result  *T     `json:"result,omitempty"`
}

// printSites reads the site of each context, all at once. It prints a line for each as
// soon as that has answered, so one that is unreachable delays no other. It returns the
// results that it has got, and an error if that is not all of them.
func printSites[T any](ctx context.Context, a *App, cfg config.Config, target Target,
	read func(context.Context, *remote.Site) (T, error), summarise func(T) render.Line,
) (results []T, err error) {
	answers := make(chan siteAnswer[T], len(a.Contexts))
	for _, name := range a.Contexts {
		go func() {
			var result T
			reader, err := remote.NewSite(cfg, name, target.Select)
			if err == nil {
				result, err = read(ctx, reader)
			}
			if err != nil {
				answers <- siteAnswer[T]{Context: name, Error: err.Error()}
			} else {
				answers <- siteAnswer[T]{Context: name, Result: &result}
			}
		}()
	}

	lines := jsonLines[siteAnswer[T]]{out: a.Out}
	for range a.Contexts {
		answer := <-answers
		line := render.ErrorLine(answer.Error)
		if answer.Result != nil {
			results = append(results, *answer.Result)
			line = summarise(*answer.Result)
		}
		if a.JSON {
			err = lines.write(answer)
		} else {
			_, err = fmt.Fprint(a.Out, line.Format(render.Detect(a.Out), answer.Context, a.Contexts))
		}
		if err != nil {
			return nil, err
		}
	}
	if missing := len(a.Contexts) - len(results); missing > 0 {
		return results, fmt.Errorf("%d of %d sites could not be read", missing, len(a.Contexts))
	}
	return results, nil
}
