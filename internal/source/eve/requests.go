package eve

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/zedkube/zedkube/internal/host/textfile"
	"github.com/zedkube/zedkube/internal/host/trust"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
	"github.com/zedkube/zedkube/pkg/pubsub"
)

const (
	source        = "pubsub"
	maxRequesters = 32
)

// WatchRequests reports the drain requests of all agents under runDir, after the
// first scan and whenever they differ, until ctx ends. An agent's file and socket
// are one request. Whatever cannot be read is a problem, never a withdrawal. What
// an untrusted user could have written is a problem and no request.
func WatchRequests(ctx context.Context, users trust.Users, runDir string, report func(model.RequestList)) error {
	r := requesters{root: runDir}
	var current model.RequestList
	var last *model.RequestList
	scan := func(ctx context.Context, sub *subscriber) { current = r.scan(ctx, sub) }
	return watchTopics(ctx, users, []pubsub.Topic{r.topic("*")}, scan, func() {
		if last != nil && reflect.DeepEqual(*last, current) {
			return
		}
		last = &model.RequestList{Pending: current.Pending, Requests: slices.Clone(current.Requests), Problems: slices.Clone(current.Problems)}
		report(current)
	}, baseOSPatterns(runDir)...)
}

// requesters finds the agents that have a request file or socket.
type requesters struct {
	root  string
	known []string // the agents of the last scan
}

func (r *requesters) topic(agent string) pubsub.Topic {
	return pubsub.Topic{Root: r.root, Agent: agent, Name: ds.TopicNodeDrainRequest}
}

func (r *requesters) scan(ctx context.Context, sub *subscriber) (list model.RequestList) {
	add := func(source string, f fault) { list.Problems = append(list.Problems, f.problem(source)) }
	refused, ignored, err := r.find(sub.users)
	if err != nil {
		list.Pending = true
		add(source, fault{r.root, err})
		return list
	}
	for _, f := range refused[:min(len(refused), maxRequesters)] {
		add(source, f)
	}
	for _, agent := range r.known {
		t := r.topic(agent)
		name := source + "/" + phrase.Line(agent)
		if f := checkPath(t); f != nil {
			add(name, *f)
			continue
		}
		request, f := read(ctx, sub, t, maxRequestSize, parseRequest)
		if request != nil && (agent != updateAgent || !updateIsCalledOff(sub.users, r.root)) {
			request.Source = name
			list.Requests = append(list.Requests, *request)
		}
		if f != nil {
			add(name, *f)
		}
	}
	if ignored > 0 {
		add(source, fault{r.root, fmt.Errorf("there are more requesters than the limit of %d; %d are ignored", maxRequesters, ignored)})
	}
	return list
}

// find updates r.known. Past the limit, newcomers never push out the agents before them.
// An agent whose folder is refused does not count towards the limit.
func (r *requesters) find(users trust.Users) (refused []fault, ignored int, err error) {
	entries, err := os.ReadDir(r.root)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, 0, err
	}
	var kept, newcomers []string
	for _, entry := range entries {
		known := slices.Contains(r.known, entry.Name())
		present, err := publishes(r.topic(entry.Name()))
		if present {
			folder := filepath.Join(r.root, entry.Name())
			if _, err := users.Stat(folder); isRefusal(err) {
				refused = append(refused, fault{filepath.Join(folder, ds.TopicNodeDrainRequest), err})
				continue
			}
		}
		switch {
		case known && (present || err != nil):
			kept = append(kept, entry.Name())
		case present:
			// An error alone says nothing: most private folders belong to other services.
			newcomers = append(newcomers, entry.Name())
		}
	}
	admitted := min(len(newcomers), maxRequesters-len(kept))
	r.known = slices.Concat(kept, newcomers[:admitted])
	slices.Sort(r.known)
	return refused, len(newcomers) - admitted, nil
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

// checkPath refuses a symlink, through which one agent could repeat another's request.
func checkPath(t pubsub.Topic) *fault {
	file := filePath(t)
	for _, path := range []string{filepath.Join(t.Root, t.Agent), filepath.Dir(file), file} {
		if info, err := os.Lstat(path); err == nil && info.Mode().Type() == fs.ModeSymlink { // the read reports an error
			return &fault{path, errors.New("is a symlink, which a request may not go through")}
		}
	}
	return nil
}

const (
	maxRequestSize = 64 << 10
	maxDetail      = 200 // characters
)

// parseRequest turns a NodeDrainRequest into a request that lacks only its source.
func parseRequest(data []byte) (model.Request, error) {
	r, err := textfile.JSON[ds.NodeDrainRequest](data)
	if err != nil {
		return model.Request{}, err
	}
	by, err := requester(r.RequestedBy)
	if err != nil {
		return model.Request{}, err
	}
	r.Context = strings.TrimSpace(r.Context)
	// The ID is of the values, not the bytes, which differ with the route they took.
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %d %d %s", r.RequestedAt.Unix(), r.RequestedAt.Nanosecond(), by, r.Context))
	request := model.Request{
		ID: hex.EncodeToString(sum[:12]), Origin: model.Origin{Requester: by}, Kind: model.KindDrain, Params: model.Params{Detail: phrase.Line(fmt.Sprintf("%.*s", maxDetail, r.Context))},
	}
	switch intent := ds.Operation(strings.ToLower(r.Context)); {
	case by == ds.RequestedByUpdate:
		request.Kind = model.KindDrainForUpdate
	case intent == ds.Reboot:
		request.Kind = model.KindDrainForReboot
	case intent == ds.Shutdown:
		request.Kind = model.KindDrainForShutdown
	}
	return request, nil
}

func requester(n ds.Requester) (ds.Requester, error) {
	if n < 0 || n > ds.RequestedByUpdate {
		return 0, fmt.Errorf("RequestedBy is %d; use 2 for a reboot or shutdown, 3 for an update, or 1 for neither", n)
	}
	return max(n, ds.RequestedByNone), nil
}
