package eve

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/report/plain"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
	"github.com/zedkube/zedkube/pkg/pubsub"
)

const (
	source        = "pubsub"
	maxRequesters = 32
)

// WatchRequests reports the drain requests of all agents under runDir, after the
// first look and whenever they differ, until ctx ends. An agent's file and socket
// are one request. Whatever cannot be read is a problem, never a withdrawal.
func WatchRequests(ctx context.Context, runDir string, report func(model.RequestList)) error {
	root, err := filepath.Abs(runDir)
	if err != nil {
		return err
	}
	r := requesters{root: root}
	var last *model.RequestList
	return follow(ctx, []pubsub.Topic{r.topic("*")}, func(ctx context.Context, f *follower) func() {
		feed := r.look(ctx, f)
		return func() {
			if last == nil || last.Pending != feed.Pending ||
				!slices.Equal(last.Requests, feed.Requests) || !slices.Equal(last.Problems, feed.Problems) {
				last = &model.RequestList{Pending: feed.Pending, Requests: slices.Clone(feed.Requests), Problems: slices.Clone(feed.Problems)}
				report(feed)
			}
		}
	})
}

// requesters finds the agents that have a request file or socket.
type requesters struct {
	root  string
	known []string // the agents of the last look
}

func (r *requesters) topic(agent string) pubsub.Topic {
	return pubsub.Topic{Root: r.root, Agent: agent, Name: ds.TopicNodeDrainRequest}
}

func (r *requesters) look(ctx context.Context, f *follower) (feed model.RequestList) {
	add := func(source string, p *model.Problem) {
		p.Source = source
		feed.Problems = append(feed.Problems, *p)
	}
	ignored, err := r.find()
	if err != nil {
		feed.Pending = true
		add(source, problem(r.root, err))
		return feed
	}
	for _, agent := range r.known {
		t, name := r.topic(agent), source+"/"+plain.Line(agent)
		if p := distrust(t); p != nil {
			add(name, p)
			continue
		}
		request, p := read(ctx, f, t, maxRequestSize, parseRequest)
		if request != nil {
			request.Source = name
			feed.Requests = append(feed.Requests, *request)
		}
		if p != nil {
			add(name, p)
		}
	}
	if ignored > 0 {
		add(source, problem(r.root, fmt.Errorf("there are more requesters than the limit of %d; %d are ignored", maxRequesters, ignored)))
	}
	return feed
}

// find renews known. Past the limit, newcomers never push out the agents before them.
func (r *requesters) find() (ignored int, err error) {
	entries, err := os.ReadDir(r.root)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return 0, err
	}
	var old, fresh []string
	for _, entry := range entries {
		known := slices.Contains(r.known, entry.Name())
		switch present, err := publishes(r.topic(entry.Name())); {
		case known && (present || err != nil):
			old = append(old, entry.Name())
		case present:
			// An error alone says nothing: most private folders belong to other services.
			fresh = append(fresh, entry.Name())
		}
	}
	admitted := min(len(fresh), maxRequesters-len(old))
	r.known = slices.Concat(old, fresh[:admitted])
	slices.Sort(r.known)
	return len(fresh) - admitted, nil
}

// publishes reports whether anything stands where a request would. An error means
// that the agent's own folder cannot be searched.
func publishes(t pubsub.Topic) (bool, error) {
	if _, err := os.Lstat(socketPath(t)); !absent(err) {
		return err == nil, err
	}
	if dir, err := os.Lstat(filepath.Dir(filePath(t))); err == nil && dir.Mode().Type() == fs.ModeSymlink {
		return true, nil
	}
	_, err := os.Lstat(filePath(t))
	return !absent(err), nil
}

// distrust objects to a path that may not be the named agent's own: a symlink
// could repeat another's request, and /run/lock is open to every user.
func distrust(t pubsub.Topic) *model.Problem {
	file := filePath(t)
	for _, path := range []string{filepath.Join(t.Root, t.Agent), filepath.Dir(file), file} {
		info, err := os.Lstat(path)
		var cause string
		switch {
		case err != nil: // reading will say
			return nil
		case info.Mode().Type() == fs.ModeSymlink:
			cause = "is a symlink, which a request may not go through"
		case info.IsDir() && info.Mode().Perm()&0o002 != 0:
			cause = "is writable by every user, so a request in it is not trusted"
		default:
			continue
		}
		return problem(path, errors.New(cause))
	}
	return nil
}
